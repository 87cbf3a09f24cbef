"""If one of these fails, run `python -m harness.outputs.locale` and translate what it lists."""

import re
from string import Formatter

import pytest

from harness.messages import Message, paragraph
from harness.models.registry import Registry
from harness.outputs.language import CATALOGUES, say, speaking
from harness.outputs.locale.__main__ import templates, translations


@pytest.fixture(scope="module")
def chinese():
    return translations(CATALOGUES / "zh.po")


def fields(template):
    """With their formats. Chinese leaves out a choice between singular and plural."""
    found = Formatter().parse(template)
    return {
        (name, spec.replace("period", "")) for _, name, spec, _ in found if name and "|" not in spec
    }


def test_every_text_is_translated_and_every_translation_is_used(chinese):
    wanted = set(templates())
    assert sorted(text for text in wanted if not chinese.get(text)) == []
    assert sorted(set(chinese) - wanted) == []


def test_a_translation_has_the_fields_and_options_of_its_template(chinese):
    for english, text in chinese.items():
        assert fields(text) == fields(english), english
        assert "|" not in text or "|" in re.sub(r"{.*?}", "", english), english
        assert set(re.findall(r"--[a-z-]+", text)) == set(re.findall(r"--[a-z-]+", english)), text


def test_no_translation_is_still_english(chinese):
    for text in chinese.values():
        assert not re.search(r"\b[a-z]+ [a-z]+ [a-z]+\b", re.sub(r"`.*?`|--.*?。", "", text)), text


def test_every_built_in_model_is_described_by_a_message():
    models = Registry.load().built_in.values()
    assert [model.name for model in models if not isinstance(model.summary, Message)] == []


def test_lists_and_sentences_are_joined_in_the_chinese_way():
    first = Message("The classes were {classes:12}.", classes=["甲", "乙", "丙"])
    with speaking("zh"):
        said = say(paragraph([first, Message("No hyper-parameters were tuned.")]))
    assert said == "类别为甲、乙和丙。未进行超参数寻优。"


def test_only_a_year_gets_the_word_for_year():
    with speaking("zh"):
        said = [say(Message("The test period was {first}.", first=t)) for t in (2027, "2027Q1")]
    assert said == ["测试期为2027年。", "测试期为2027Q1。"]
