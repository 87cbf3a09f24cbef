"""A forecast in words: the answer, how wrong it may be, and where it should not be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from harness.forecasting.findings import Choice, Crossing, Findings, Ignored, Source
from harness.messages import Message, paragraph
from harness.results import Results

MOST_ELASTICITIES = 4  # the rest are left to their table
SOURCES = {
    Source.VALUES: Message("values"),
    Source.RATES: Message("rates"),
    Source.FORECAST: Message("forecast"),
    Source.QUARTILES: Message("past quartiles"),
    Source.EXTREMES: Message("past extremes"),
    Source.NO_HISTORY: Message("no history"),
}


def word_forecast(results: Results, found: Findings | None) -> None:
    """Replace the comparison's verdict, whose second paragraph ranks the models."""
    if found is None:
        results.verdict = [Message("No model gave a forecast. The leaderboard says why.")]
        return
    words, ranking = _Words(results, found), results.verdict[1:2]
    paragraphs = [
        [*words.headline(), *words.cap()],
        [*words.other_scenarios(), *words.total()],
        [*words.realised()],
        [*words.expected_error(), *words.backtest()],
        [*words.jumps(), *words.season(), *words.scenario_doubts(), *words.seeds()],
        [*words.elasticities()],
        [*words.choice(), *(ranking if found.choice is not Choice.ONLY else ())],
    ]
    results.verdict = [paragraph(sentences) for sentences in paragraphs if sentences]
    results.notes += [*words.on_the_scope(), *words.on_the_drivers(), *words.on_the_bounds()]
    results.notes += _crossings([each for each in found.crossings if each.model != found.model])
    results.cell_messages |= {text: text for text in _source_cells(results)}


def _source_cells(results: Results) -> Iterator[Message]:
    yield from SOURCES.values()
    assumed = results.table("assumptions")
    keys = ["scenario", "group", "feature"]
    if len(assumed := assumed.drop_duplicates([*keys, "source"]) if len(assumed) else assumed):
        mixed = assumed[assumed.duplicated(keys, keep=False)]
        for first, *rest in set(mixed.groupby(keys, dropna=False)["source"].agg(tuple)):
            text = SOURCES[first]
            for source in rest:
                text = Message("{first}, then {next}", first=text, next=SOURCES[source])
            yield text


def _percent(share: float) -> str:
    """A chance. The far ends of a distribution are not known well enough for more digits."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _place(time: object, group: object) -> Message:
    if pd.isna(group):
        return Message("{time}", time=time)
    return Message("{time} ({group})", time=time, group=group)


def _each(names: Sequence[str], figures: Sequence[object]) -> list[Message]:
    pairs = zip(names, figures, strict=True)
    return [Message("{figure} in {scenario}", figure=x, scenario=name) for name, x in pairs]


def _crossings(crossings: Sequence[Crossing]) -> Iterator[Message]:
    for model in dict.fromkeys(each.model for each in crossings):
        pairs = [
            Message(
                "{favoured} is below {other} in {place}",
                favoured=each.favoured,
                other=each.other,
                place=_place(each.time, each.group),
            )
            for each in crossings
            if each.model == model
        ]
        yield Message(
            "Scenarios cross under {model}: {pairs}. The model has learnt that more of some driver "
            "means less of the target. If that cannot be true, declare the driver's direction with "
            "--signs COLUMN=+.",
            model=model,
            pairs=pairs,
        )


class _Words:
    def __init__(self, results: Results, found: Findings) -> None:
        self.results, self.found, self.model = results, found, found.model
        self.settings, dataset = results.run["settings"], results.run["dataset"]
        self.target, self.names = dataset["target"], [each.name for each in found.scenarios]
        self.unit = dataset["unit"]
        self.coverage = f"{100 * self.settings['coverage']:g}%"
        forecast = results.forecast
        self.first = forecast[forecast["scenario"] == self.names[0]]
        self.groups = forecast["group"].nunique()
        # What the headline is about: the total, or the only series. A panel has neither.
        self.main = (
            results.table("totals") if found.total else None if self.groups > 1 else forecast
        )

    def _last(self) -> pd.DataFrame:
        assert self.main is not None
        return self.main.groupby("scenario", sort=False).tail(1)

    def _subject(self) -> Message:
        name: str = self.target
        if self.unit and self.unit not in name:
            name = Message("{target} ({unit})", target=name, unit=self.unit)
        if self.found.total:
            return Message("The total of {target}", target=name)
        if self.groups == 1:
            return Message("{target} for {group}", target=name, group=self.first["group"].iloc[0])
        return Message("{target}", target=name)

    def headline(self) -> Iterator[Message]:
        if self.main is None:
            yield from self._panel_headline()
            return
        end = self._last().iloc[0]
        yield Message(
            "{subject} is forecast at {value} in {time} ({coverage} interval: {lower} to {upper}).",
            subject=self._subject(),
            value=end["forecast"],
            time=end["time"],
            coverage=self.coverage,
            lower=end["lower"],
            upper=end["upper"],
        )

    def _panel_headline(self) -> Iterator[Message]:
        yield Message(
            "{subject} is forecast for {count:,} groups.",
            subject=self._subject(),
            count=self.groups,
        )
        time = self.first["time"].mode().max()  # --future may give the groups different periods
        if len(end := self.first[self.first["time"] == time].sort_values("forecast")) > 1:
            yield Message(
                "In {time} it runs from {low} ({lowest}) to {high} ({highest}).",
                time=time,
                low=end["forecast"].iloc[0],
                lowest=end["group"].iloc[0],
                high=end["forecast"].iloc[-1],
                highest=end["group"].iloc[-1],
            )

    def cap(self) -> Iterator[Message]:
        if (cap := self.settings["cap"]) is None:
            return
        if self.main is None:
            likely = self.first.loc[self.first["p_above"] > 0.5, "group"].unique()
            yield Message(
                "{count} of them {count:is|are} more likely than not to pass {cap} in some period. "
                "The cap is compared with each group's own value; add --total for their sum.",
                count=len(likely),
                cap=cap,
            )
            return
        end = self._last().iloc[0]
        values = {"cap": cap, "time": end["time"], "chance": _percent(end["p_above"])}
        if self.found.total:
            yield Message("The chance that the total is above {cap} then is {chance}.", **values)
        else:
            yield Message("The chance that it is above {cap} then is {chance}.", **values)

    def other_scenarios(self) -> Iterator[Message]:
        if len(self.names) == 1:
            return
        yield Message("Those figures are for the scenario {name}.", name=self.names[0])
        if self.main is None:
            yield Message("forecast.csv also has {names}.", names=self.names[1:])
        else:
            others = self._last()[1:]
            values = _each(self.names[1:], others["forecast"].tolist())
            yield Message("The forecast is {values:12}.", values=values)
            if "p_above" in others:
                chances = _each(self.names[1:], [_percent(p) for p in others["p_above"]])
                yield Message("The chance of being above the cap is {chances:12}.", chances=chances)
        yield Message("Scenarios are assumptions about the drivers, and each has its own interval.")

    def total(self) -> Iterator[Message]:
        if (total := self.found.total) is None:
            return
        yield Message(
            "The total adds up {count:,} {count:group|groups}. Its interval allows for a "
            "correlation of {correlation:.2f} between their errors.",
            count=total.groups,
            correlation=total.correlation,
        )
        if total.doubtful:
            yield Message(
                "{target} looks like a rate, a price or a mean. If it is one, its total means "
                "nothing.",
                target=self.target,
            )
        if total.aggregates:
            yield Message(
                "{names} {names:looks|look} like a sum of other groups, and {names:is|are} left "
                "out of the total.",
                names=total.aggregates,
            )
        if total.missing:
            yield Message(
                "These groups have no forecast, and are not in the total: {names}.",
                names=total.missing,
            )
        if self.settings["cap"] is not None:
            yield Message(
                "In totals.csv the cap is compared with the sum. In forecast.csv it is compared "
                "with each group's own value."
            )

    def realised(self) -> Iterator[Message]:
        if (groups := self.results.table("realised")).empty:
            return
        groups = groups[groups["scenario"] == self.names[0]]
        count = int(groups["periods"].sum())
        mean = (
            groups[["mae", "mape", "inside"]].mul(groups["periods"], axis=0).sum(skipna=False)
            / count
        )
        yield Message(
            "--train-until held back {count:,} actual {count:value|values}, and {inside:,} of "
            "them {inside:is|are} inside the {coverage} intervals of {name}.",
            count=count,
            inside=round(mean["inside"] * count),
            coverage=self.coverage,
            name=self.names[0],
        )
        if np.isnan(mean["mape"]):
            yield Message("The mean absolute error (MAE) was {mae}.", mae=mean["mae"])
        else:
            yield Message(
                "The realised MAPE of {name} is {mape:.1%}.", name=self.names[0], mape=mean["mape"]
            )
            if (expected := self.found.expected_where_actual) is not None:
                yield Message("For the same periods, {mape:.1%} was expected.", mape=expected)
        if len(groups) > 1 and groups["mape"].notna().any():
            worst = groups.loc[groups["mape"].idxmax()]
            yield Message(
                "The largest error was in {group} ({mape:.1%}). realised.csv has every group.",
                group=worst["group"],
                mape=worst["mape"],
            )
        totals = self.results.table("totals")
        if len(totals) and len(known := totals[totals["scenario"] == self.names[0]].dropna()):
            yield Message(
                "The total for {time} was {actual}, and its forecast was {value}.",
                time=known["time"].iloc[-1],
                actual=known["actual"].iloc[-1],
                value=known["forecast"].iloc[-1],
            )

    def expected_error(self) -> Iterator[Message]:
        known = [each for each in self.found.scenarios if each.expected_mape is not None]
        figures = [f"{each.expected_mape:.1%}" for each in known]
        if not known:
            yield Message(
                "The model is {model}. The expected percentage error is undefined, because the "
                "target may be zero.",
                model=self.model,
            )
            return
        alike = len(set(figures)) == 1 and len(known) == len(self.names)
        errors = figures[:1] if alike else _each([each.name for each in known], figures)
        values = {"model": self.model, "errors": errors}
        if self.groups > 1:
            yield Message(
                "The model is {model}. Over all groups and periods, expect a mean percentage error "
                "(MAPE) of about {errors:12}.",
                **values,
            )
        else:
            yield Message(
                "The model is {model}. Over these periods, expect a mean percentage error (MAPE) "
                "of about {errors:12}.",
                **values,
            )
        if assumed := [each.name for each in self.found.scenarios if each.assumed]:
            yield Message(
                "In {names}, this and the intervals hold only if the drivers go as assumed.",
                names=assumed,
            )

    def backtest(self) -> Iterator[Message]:
        found = self.found
        if found.untested is not None:
            yield Message(
                "{model} could not be tested on past periods ({reason}), so its intervals are "
                "unchecked.",
                model=self.model,
                reason=found.untested,
            )
            return
        if found.skill == -np.inf:
            yield Message(
                "In the backtest (the test on past periods), {model} lost to the naive forecast, "
                "which repeats the last value and made no error.",
                model=self.model,
            )
        elif found.skill < 0:
            yield Message(
                "In the backtest (the test on past periods), {model} lost to the naive forecast, "
                "which repeats the last value: its error was {excess} larger.",
                model=self.model,
                excess="<1%" if found.skill > -0.01 else f"{-found.skill:.0%}",
            )
        if found.steps > found.tested_steps:
            yield Message(
                "The forecast runs {steps} periods ahead, and only {tested} could be tested on "
                "past periods. Later intervals are less reliable.",
                steps=found.steps,
                tested=found.tested_steps,
            )

    def jumps(self) -> Iterator[Message]:
        if not (jumps := self.found.jumps):
            return
        if len(jumps) == 1:
            yield Message(
                "The last value is an unusual jump: {target} went from {before} to {after} in "
                "{place}.",
                target=self.target,
                before=jumps[0].before,
                after=jumps[0].after,
                place=_place(jumps[0].time, jumps[0].group),
            )
        else:
            yield Message(
                "The last value is an unusual jump in {count:,} groups: {places}.",
                count=len(jumps),
                places=[
                    Message("{group} ({time})", group=each.group, time=each.time) for each in jumps
                ],
            )
        yield Message("One value cannot show whether a jump will last. Check that it is right.")

    def season(self) -> Iterator[Message]:
        if self.found.short_season:
            yield Message(
                "The history has {periods} periods, and a seasonal cycle has {cycle}. That is too "
                "few to be sure of a seasonal pattern. If the forecast lacks one that you expect, "
                "use --models seasonal-drift.",
                periods=self.found.short_season[0],
                cycle=self.found.short_season[1],
            )

    def scenario_doubts(self) -> Iterator[Message]:
        found = self.found
        if found.ignored:
            yield {
                Ignored.NOT_USED: Message(
                    "{model} ignores the scenario: it does not use the drivers.", model=self.model
                ),
                Ignored.SELF_FORECAST: Message(
                    "{model} ignores the scenario: it forecasts the drivers itself.",
                    model=self.model,
                ),
                Ignored.NO_EFFECT: Message(
                    "{model} ignores the scenario: these drivers do not change its forecast.",
                    model=self.model,
                ),
            }[found.ignored]
        yield from _crossings([each for each in found.crossings if each.model == self.model])
        if found.new_levels:
            yield Message(
                "The drivers leave the range of the data ({names}), so the forecast assumes that "
                "past relations still hold.",
                names=found.new_levels,
            )
        for each in found.scenarios:
            if each.unusual_growth:
                yield Message(
                    "In {scenario}, growth is outside the range of all past rates for {names}.",
                    scenario=each.name,
                    names=each.unusual_growth,
                )
            for name, ceiling in each.over_ceiling.items():
                yield Message(
                    "In {scenario}, the values given for {name} pass {ceiling}. If it is a share, "
                    "that is impossible.",
                    scenario=each.name,
                    name=name,
                    ceiling=ceiling,
                )

    def seeds(self) -> Iterator[Message]:
        if "seed_low" in (forecast := self.results.forecast):
            row = forecast.loc[(forecast["seed_high"] - forecast["seed_low"]).idxmax()]
            yield Message(
                "{model} uses random numbers. With other seeds, {scenario} varies most in "
                "{place}: from {low} to {high}.",
                model=self.model,
                scenario=row["scenario"],
                place=_place(row["time"], row["group"]),
                low=row["seed_low"],
                high=row["seed_high"],
            )

    def elasticities(self) -> Iterator[Message]:
        table = self.results.table("elasticities")
        table = table.reindex(columns=["feature", "elasticity", "lower", "upper"])
        table = table[
            table["elasticity"].notna() & (table["lower"].notna() | (table["elasticity"] != 0))
        ]
        if table.empty:
            return
        table["shown"] = table["lower"] * table["upper"] > 0
        by_driver = table.groupby("feature", sort=False)
        typical = by_driver[["elasticity", "lower", "upper"]].median()
        typical = typical.sort_values("elasticity", key=abs, ascending=False)[:MOST_ELASTICITIES]
        yield Message(
            "An elasticity is the change in {target}, in percent, when a driver rises by 1%.",
            target=self.target,
        )
        for name, (value, lower, upper) in typical.iterrows():
            values = {"name": name, "value": value, "lower": lower, "upper": upper}
            if np.isnan(lower):
                yield Message(
                    "For {name} it is about {value:.2f}, with no known interval.", **values
                )
            elif self.groups > 1:
                yield Message(
                    "For {name} it is {value:.2f} in a typical group (95% interval: {lower:.2f} "
                    "to {upper:.2f}), and clearly not zero in {count} of {groups} groups.",
                    count=by_driver["shown"].sum()[name],
                    groups=by_driver.size()[name],
                    **values,
                )
            elif lower * upper > 0:
                yield Message(
                    "For {name} it is {value:.2f} (95% interval: {lower:.2f} to {upper:.2f}).",
                    **values,
                )
            else:
                yield Message(
                    "For {name} it is {value:.2f} (95% interval: {lower:.2f} to {upper:.2f}), so "
                    "it may have no effect.",
                    **values,
                )

    def choice(self) -> Iterator[Message]:
        choice, names = (
            self.found.choice,
            {"model": self.model, "default": self.found.default_model},
        )
        if choice is Choice.ONLY:
            return
        yield {
            Choice.DEFAULT_FIRST: Message(
                "{model} makes the forecast: it is the default, and has the best backtest.", **names
            ),
            Choice.DEFAULT_TIED: Message(
                "{model} makes the forecast: it is the default, and no other model is clearly "
                "better.",
                **names,
            ),
            Choice.DEFAULT_BEATEN: Message(
                "{model} makes the forecast, because the default ({default}) is clearly worse in "
                "the backtest.",
                **names,
            ),
            Choice.BEST: Message(
                "{model} makes the forecast, because it has the best backtest. Some of its lead "
                "may be luck. With {default} among the --models, that default is used unless it is "
                "clearly beaten.",
                **names,
            ),
        }[choice]
        yield Message("alternatives.csv has the other models' forecasts.")

    def on_the_scope(self) -> Iterator[Message]:
        scope = self.found.scope
        if scope.no_target:
            yield Message(
                "These groups have no target to forecast from: {names}.", names=scope.no_target
            )
        if scope.ended:
            yield Message(
                "The target ends before {origin} in {groups}. There the forecast reaches further "
                "from its data, and is less certain.",
                origin=scope.origin,
                groups=[
                    Message("{group} ({time})", group=g, time=t) for g, t in scope.ended.items()
                ],
            )
        if scope.uses_last_rows:
            yield Message(
                "The table's last rows have drivers but no target. `base` and --growth use them."
            )
        if scope.early_rows:
            yield Message(
                "{count} {count:row|rows} of --future, up to {origin}, {count:was|were} left out.",
                count=scope.early_rows,
                origin=scope.origin,
            )
        if scope.no_future:
            yield Message(
                "These groups are not forecast, because they have no rows in --future: {names:40}.",
                names=scope.no_future,
            )
        if scope.closed:
            yield Message(
                "{target} never has a value at some points of the season, such as a day on which a "
                "shop is closed. Such periods have no forecast: {periods:4}.",
                target=self.target,
                periods=scope.closed,
            )

    def on_the_drivers(self) -> Iterator[Message]:
        found, rates = self.found, self.results.table("rates")
        method = "GM(1,1)" if self.settings["driver_model"] == "gm11" else Message("a damped trend")
        for each in found.scenarios:
            if each.forecast_drivers:
                yield Message(
                    "In {scenario}, the values of {names} that were not given are forecast by "
                    "{method}. The intervals allow for that error too.",
                    scenario=each.name,
                    names=each.forecast_drivers,
                    method=method,
                )
        if "yearly_rate" in rates and len(finite := rates[np.isfinite(rates["yearly_rate"])]):
            yield Message(
                "Growth rates are per period, not per year. For {name}, {rate:.1%} a period is "
                "{yearly:.1%} a year.",
                name=finite["feature"].iloc[0],
                rate=finite["rate"].iloc[0],
                yearly=finite["yearly_rate"].iloc[0],
            )
        if not any(each.built_in for each in found.scenarios):
            return
        yield Message("In low, middle and high, each driver keeps one of its past growth rates.")
        if not found.scenarios[0].built_in:
            yield Message("In base, growth fades, so base may lie below low or above high.")
        if found.lowering:
            yield Message(
                "{names} {names:is|are} declared to lower the target, and so {names:grows|grow} "
                "slowest in high.",
                names=found.lowering,
            )
        if found.switches:
            yield Message(
                "{names} {names:is|are} either on or off: always off in low, always on in high, "
                "and as usual in the others. A declared sign of - turns that round.",
                names=found.switches,
            )

    def on_the_bounds(self) -> Iterator[Message]:
        found = self.found
        if found.floor is not None:
            yield Message(
                "{target} has never been negative, so its forecast stops at zero. If it can be "
                "negative, give its lower limit with --bounds.",
                target=self.target,
            )
        if found.ceiling is not None:
            yield Message(
                "{target} looks like a share, so its forecast and intervals stop at {ceiling}. If "
                "it can be higher, give its upper limit with --bounds.",
                target=self.target,
                ceiling=found.ceiling,
            )
        capped = {name: top for each in found.scenarios for name, top in each.capped.items()}
        for name, ceiling in capped.items():
            yield Message(
                "The driver {name} looks like a share, so it stops at {ceiling}. To take it "
                "higher, give its values in a scenarios file.",
                name=name,
                ceiling=ceiling,
            )
