"""A data set made ready for comparing models on: its arrays, its recipe and its folds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.protocol.folds import Plan, plan_folds
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.settings import Settings


@dataclass(frozen=True)
class Study:
    dataset: "Dataset"
    settings: "Settings"
    table: Table
    recipe: Recipe
    plan: Plan

    @classmethod
    def of(cls, dataset: "Dataset", settings: "Settings") -> "Study":
        table = Table.of(dataset)
        recipe = Recipe.of(table, settings)
        return cls(dataset, settings, table, recipe, plan_folds(table, recipe, settings))
