import hashlib
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from harness import InputError
from harness.data import catalogue, sources

SHIPPED = [card for card in catalogue.cards() if not card.download]


@pytest.mark.parametrize("card", SHIPPED, ids=lambda card: card.name)
def test_a_card_describes_its_table(load, card):
    dataset, plain = load(card.name), pd.read_csv(card.table)
    plain = plain.sort_values([x for x in (card.group, card.time) if x], ignore_index=True)
    pd.testing.assert_frame_equal(dataset.frame, plain, check_dtype=False, check_exact=True)
    assert (len(dataset.frame), dataset.task) == (card.rows, card.task)
    assert {*card.units, *card.signs} <= set(dataset.frame)
    assert dataset.cautions == tuple(card.cautions)
    assert card.publisher and card.copies


def test_what_a_card_says_of_its_target_is_not_applied_to_another(load):
    assert load("china_pm25").threshold == 35
    assert load("china_pm25", task="regression").classes is None
    other = load("anhui_iswg", target="gdp_100m_yuan")
    assert (other.breaks, other.signs, len(other.features)) == ((), {}, 2)


def test_listing_and_resolving_do_not_import_pandas():
    code = (
        "import sys; from harness.data import catalogue, sources; catalogue.cards();"
        "sources.resolve('anhui_iswg', {}); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", catalogue.experiments())
def test_built_in_experiments_are_found_from_any_folder(name):
    assert sources.resolve(name, {}) == sources.resolve(f"experiments/{name}.toml", {})


def test_options_override_an_experiment_whose_paths_are_its_own(save, tmp_path):
    save("year,y / 2019,1")
    path = save(
        'source = "table.csv" / title = "T" / folds = 3 / lags = 2 / future = "f.csv" / '
        'plugins = "p.py" / [params.bp] / hidden = 3 / decay = 1',
        "study.toml",
    )
    given = {"folds": 5, "lags": None, "params": {"bp": {"hidden": 9}}}
    source, settings = sources.resolve(path, given)
    assert (source.title, settings.folds, settings.lags) == ("T", 5, 2)
    assert settings.params == {"bp": {"hidden": 9, "decay": 1}}
    assert (settings.future, settings.plugins) == (str(tmp_path / "f.csv"), (tmp_path / "p.py",))
    assert sources.resolve(path, {"growth": "y=1%"})[1].future is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'source = "anhui_iswg" / fols = 3',
            "study.toml: Unknown key 'fols'. Did you mean 'folds'",
        ),
        ('source = "anhui_iswg" / folds = "many"', "study.toml: --folds cannot be"),
        ("folds = 3", "Add source"),
        ("source = 3", "A source cannot be 3"),
        ('source = [{ file = "a.csv", shet = "x" }]', "Did you mean 'sheet'"),
        ('source = "anhui_isw"', "Did you mean 'anhui_iswg'"),
        ('source = "absent.csv"', "no file"),
        ("source = anhui", "not valid TOML.*line 1"),
    ],
)
def test_a_faulty_experiment_is_named(save, text, message):
    with pytest.raises(InputError, match=message):
        sources.resolve(save(text, "study.toml"), {})


def test_an_experiments_folder_may_share_a_name_with_a_built_in_scenario(save, tmp_path):
    path = save('source = "anhui_iswg" / out = "forecast" / scenarios = "forecast"', "study.toml")
    _, settings = sources.resolve(path, {})
    assert (settings.out, settings.scenarios) == (tmp_path / "forecast", "forecast")


def test_exports_join_on_year_and_region(save, read):
    save("指标：产量(万吨) / 地区,2020年,2019年 / 北京市,2,1 / 安徽省,4,3", "a.csv")
    save("省份,2020,2021 / 安 徽,7,8 / 北京,5,6", "b.csv")
    save("年份,price / 2019,10 / 2020,11 / 1990,0", "c.csv")
    study = save('source = ["c.csv", "a.csv", { file = "b.csv", name = "gdp" }]', "study.toml")
    assert read(study) == {
        "地区": ["北京市"] * 3 + ["安徽省"] * 3,
        "年份": [2019, 2020, 2021] * 2,
        "产量(万吨)": [1, 2, None, 3, 4, None],
        "gdp": [None, 5, 6, None, 7, 8],
        "price": [10, 11, None] * 2,
    }


def test_earlier_years_extend_a_built_in_table_but_may_not_contradict_it(save, load):
    study = save('source = ["anhui_iswg", "early.csv"]', "study.toml")
    save("Year,industrial_solid_waste_10kt / 2011,7 / 2012,12022", "early.csv")
    dataset = load(study)
    assert dataset.frame[dataset.target].tolist()[:3] == [7, 12022, 11937]
    assert dataset.features == load("anhui_iswg").features
    save("year,industrial_solid_waste_10kt / 2011,7 / 2012,8", "early.csv")
    with pytest.raises(InputError, match=r"disagree .* for 2012"):
        load(study)


class TestNewRows:
    @pytest.fixture
    def rows(self, save):
        table = "地区,年份,GDP(亿元),zone,y / " + " / ".join(
            f"{region},{year},{year % 7},{'1x'[year % 2]},{year % 5}"
            for region in ("北京市", "安徽省")
            for year in range(2015, 2021)
        )
        source, settings = sources.resolve(save(table), {"target": "y"})
        dataset = sources.load(source, settings)
        return lambda text: sources.read_rows(save(text, "new.csv"), dataset, settings)

    def test_one_row_is_named_and_typed_like_the_dataset(self, rows):
        found = rows('province,year,gdp, Zone,extra / 北京,2030年,"1,200.5",1,a')
        assert found.to_dict("records") == [
            {"地区": "北京市", "年份": 2030, "GDP(亿元)": 1200.5, "zone": "1", "extra": "a"}
        ]

    def test_order_and_repeats_are_kept(self, rows):
        assert rows("年份,gdp / 2031,1 / 2030,2 / 2031,3")["年份"].tolist() == [2031, 2030, 2031]

    def test_another_unit_is_another_column(self, rows):
        assert "GDP(亿元)" not in rows("年份,GDP(万元) / 2030,1")

    def test_a_word_where_the_dataset_has_numbers_is_named(self, rows):
        with pytest.raises(InputError, match="row 2, holds 'high'"):
            rows("年份,gdp / 2030,high")


class TestCoal:
    @pytest.fixture
    def served(self, tmp_path, monkeypatch):
        """The coal card, pointed at a file on a server of our own."""
        monkeypatch.delenv("HARNESS_SHARED", raising=False)
        monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        (tmp_path / "coal.xlsx").write_bytes(b"samples")
        server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/coal.xlsx"
        download = {"url": url, "sha256": hashlib.sha256(b"samples").hexdigest()}
        yield replace(catalogue.card("coal_gcv"), download=download)
        server.shutdown()
        server.server_close()

    def test_it_is_downloaded_once(self, served, tmp_path):
        catalogue.table_file(served)
        (tmp_path / "coal.xlsx").unlink()
        assert catalogue.table_file(served).read_bytes() == b"samples"

    def test_a_wrong_file_is_not_kept(self, served, tmp_path):
        (tmp_path / "coal.xlsx").write_bytes(b"a login page")
        with pytest.raises(InputError, match="wrong checksum"):
            catalogue.table_file(served)
        assert not list((tmp_path / "cache").rglob("*.xlsx"))

    def test_a_failure_says_which_file_to_put_where(self, served, tmp_path):
        (tmp_path / "coal.xlsx").unlink()
        with pytest.raises(InputError, match=r"Download http://.* save it as .*cache.*coal\.xlsx"):
            catalogue.table_file(served)

    def test_the_real_table(self, shared, load):
        dataset = load("coal_gcv")
        assert len(dataset.frame) == catalogue.card("coal_gcv").rows == 6662
        assert dataset.frame["gcv"][0] == pytest.approx(4370 * 0.002326)
        assert (dataset.time, dataset.group) == (None, None)
        assert "state" in dataset.frame
