import pytest

from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.experiments.grid import MAX_POINTS
from fairseq_neuron_steer.files.errors import UserError
from tests.experiments.files import HEAD

CLEAN = (
    HEAD
    + """references: {active: active.de}
detect: [passive]
grid:
  steer-vector: [p2a.pt]
  steer-topk: [0%, 50%]
  steer-order: [top, bottom]
"""
)


def load(folder, text):
    (folder / "typed.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return SweepConfig.load(folder / "typed.yaml")


def meaning(config):
    settings = [point.settings for point in config.points]
    return config.model, config.corpus, config.references, config.detect, config.search, settings


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace("  ", "\xa0\xa0"),
        CLEAN.replace("steer-", "--steer-").replace("beam", "--beam"),
        CLEAN.replace("steer-", "Steer_").replace("grid", "GRID").replace("top,", "Top,").replace("[pas", "[Pas"),
        CLEAN.replace("[p2a.pt]", "p2a.pt").replace("[passive]", "passive").replace("{active: active.de}", "active.de"),
        CLEAN.replace(" [0%, 50%]", "\n    - '0%'\n    - 50 %  # half").replace("beam: 1", "beam: '1'"),
        "---\n# a note\n" + CLEAN + "lang:\n\n",
    ],
)
def test_a_config_means_the_same_however_it_is_typed_or_saved(folder, typed):
    assert meaning(load(folder, typed)) == meaning(load(folder, CLEAN))


def test_the_baseline_comes_first_and_the_last_key_changes_fastest(folder):
    points = load(folder, CLEAN).points
    assert not points[0].settings.has_edits
    assert [(point.labels["steer-topk"], point.labels["steer-order"]) for point in points[1:]] == [
        ("0%", "top"),
        ("0%", "bottom"),
        ("50%", "top"),
        ("50%", "bottom"),
    ]


def test_values_stay_the_text_that_was_typed(folder):
    config = load(folder, HEAD + "target-lang: no\ngrid:\n  ablate-neurons: [2:17, '1:3,1:4', ffn/0:*]\n")
    assert config.model.target_lang == "no"
    assert [point.settings.ablate for point in config.points[1:]] == [("2:17",), ("1:3,1:4",), ("ffn/0:*",)]
    (point,) = load(folder, HEAD + "grid: {steer-vector: p2a.pt, steer-seed: 010, steer-any-model: no}").points[1:]
    assert (point.settings.seed, point.settings.any_model) == ((10,), False)


@pytest.mark.parametrize("languages", [("EN", "De"), ("en_XX", "deu_Latn")])
def test_the_models_languages_keep_their_letter_case(folder, languages):
    model = load(folder, CLEAN + "source-lang: {}\ntarget-lang: {}\n".format(*languages)).model
    assert (model.source_lang, model.target_lang) == languages


def test_grids_share_keys_by_merging_and_their_own_keys_win(folder):
    grids = """grid:
- &shared {steer-vector: p2a.pt, steer-topk: [1, 2], steer-strength: 3}
- &weak {Steer_Strength: 0.5, <<: *shared}
- <<: [{steer-topk: 7}, *weak, *shared]
  steer-order: bottom
"""
    assert [(point.grid, dict(point.labels)) for point in load(folder, HEAD + grids).points[3:]] == [
        (2, {"steer-vector": "p2a.pt", "steer-topk": "1", "steer-strength": "0.5"}),
        (2, {"steer-vector": "p2a.pt", "steer-topk": "2", "steer-strength": "0.5"}),
        (3, {"steer-vector": "p2a.pt", "steer-topk": "7", "steer-strength": "0.5", "steer-order": "bottom"}),
    ]


def test_keys_merge_at_the_top_and_in_references_too(folder):
    merged = CLEAN.replace("{active: active.de}", "{<<: {active: lost.de}, active: active.de}")
    merged = merged.replace("detect: [passive]", "<<: {detect: passive, beam: 9}")
    assert meaning(load(folder, merged)) == meaning(load(folder, CLEAN))


@pytest.mark.parametrize(
    ("count", "level"), [(60, "{<<: [*last, *last]}"), (60, "{steer-seed: [*last, *last]}"), (2000, "{<<: *last}")]
)
def test_aliases_nested_beyond_measure_are_refused_without_being_expanded(folder, count, level):
    levels = "".join(f"- &g{index + 1} {level.replace('last', f'g{index}')}\n" for index in range(count))
    with pytest.raises(UserError, match=r"line \d+: .* too much is nested"):
        load(folder, HEAD + "grid:\n- &g0 {steer-vector: p2a.pt}\n" + levels)


def test_a_fault_in_the_user_dirs_code_is_not_blamed_on_the_config(folder):
    (folder / "faulty_edits").mkdir()
    (folder / "faulty_edits" / "__init__.py").write_text("int('x')\n")
    with pytest.raises(ValueError, match=r"^invalid literal"):
        load(folder, CLEAN + "user-dir: faulty_edits\n")


def test_ranges_nested_lists_none_and_several_grids_expand(folder):
    grids = "grid:\n- {steer-vector: [[p2a.pt, p2a.pt]], steer-seed: [0-2, 7]}\n- {set-neurons: [none, 1:2=0.5]}"
    settings = [point.settings for point in load(folder, HEAD + grids).points[1:]]
    assert [each.seed for each in settings[:4]] == [(0,), (1,), (2,), (7,)]
    assert len(settings[0].vectors) == 2
    assert [each.set for each in settings[4:]] == [(), (("1:2", 0.5),)]


def test_a_pattern_gives_a_point_for_each_file(folder):
    (folder / "p2b.pt").touch()
    points = load(folder, HEAD + "grid: {steer-vector: p2*.pt}").points[1:]
    assert [point.settings.vectors for point in points] == [(f"{folder}/p2a.pt",), (f"{folder}/p2b.pt",)]


def test_paths_start_at_the_config_and_never_at_the_working_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder / "mine").write_text("1:2\n")
    config = load(folder, HEAD + "grid: {ablate-neurons: [p2a.pt:bottom:10%, mine], set-neurons: p2a.pt:3=-1}")
    assert [point.settings.ablate[0] for point in config.points[1:]] == [
        f"{folder}/p2a.pt:bottom:10%",
        f"{folder}/mine",
    ]
    assert config.points[1].settings.set == ((f"{folder}/p2a.pt:3", -1.0),)
    (tmp_path / "other.pt").write_bytes((folder / "p2a.pt").read_bytes())
    for grid in ("steer-vector: other.pt", "ablate-neurons: other.pt:10%"):
        with pytest.raises(UserError, match=r"work/other\.pt: no such file"):
            load(folder, HEAD + f"grid: {{{grid}}}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steer-topk", "steer-topkk", r"line 8: 'steer-topkk' is not a key here; did you mean steer-topk\?"),
        ("steer-topk", "topk", r"did you mean steer-topk\?"),
        ("references", "reference", r"line 4: 'reference' .* did you mean references\?"),
        ("  steer-order", "steer-order", r"line 9: 'steer-order' .* indent it under grid"),
        ("  steer-order: [top, bottom]", "  beam: [1, 5]", r"'beam' .* put it beside model"),
        ("steer-order: [top, bottom]", "steer-topk: 3", r"line 9: 'steer-topk' is given twice"),
        ("steer-order: [top, bottom]", "--Steer_TopK: 3", r"line 9: 'steer-topk' is given twice"),
        (
            "active: active.de",
            "a: active.de, a: passive.de",
            r"line 4: references: the name 'a' is taken; give each file its own",
        ),
        ("active: active.de", "baseline: active.de", r"references: the name 'baseline' is taken"),
        ("active.de", "lost.de", r"line 4: references: active: .*lost.de: no such file"),
        ("50%", "150%", r"line 8: steer-topk: '150%' is not an amount"),
        ("[0%, 50%]", "[]", r"steer-topk: no values"),
        ("[0%, 50%]", "", r"steer-topk: no values"),
        ("[top, bottom]", "top, bottom", r"steer-order: .* put several in \[brackets\]"),
        ("steer-order: [top, bottom]", "steer-strength: [0,5, 1]", r"steer-strength: 0,5 could be one value or two"),
        ("steer-order: [top, bottom]", "steer-strength: [.nan]", r"steer-strength: '.nan' is not a finite"),
        ("steer-order: [top, bottom]", "steer-seed: 9-3", r"steer-seed: '9-3' is not a rising range"),
        ("steer-order: [top, bottom]", "steer-mask: [1: 17]", r"steer-mask: expected a value, and found keys"),
        ("  steer-topk: [0%, 50%]\n", "", r"grid: --steer-order .* add --steer-topk"),
        ("beam: 1", "beam: 0", r"line 3: beam: '0' is not a whole number"),
        ("beam: 1", "beam: [1, 5]", r"beam: expected one value"),
        ("beam: 1", "beam:1", r"line 3: not YAML near 'beam:1'"),
        ("  steer-order", "\tsteer-order", r"line 9: .* indented with a tab"),
        ("[0%, 50%]", "[0%, 50%", r"line 8: not YAML"),
        ("beam: 1", "precision: fp8", r"precision: .*'fp8' is not one of"),
        ("beam: 1", "average-over: steer-alpha", r"average-over: 'steer-alpha' is not a key of the grid"),
        ("[passive]", "[pasive]", r"detect: 'pasive' cannot be detected"),
        ("model: model\n", "", r"'model' is missing"),
        ("model: model", "model: !!python/name:os.getcwd x", r"the tag .*python/name"),
        ("[0%, 50%]", "&loop [*loop]", r"line 8: steer-topk: an alias is inside its own anchor"),
        ("grid:", "grid: &loop\n  <<: *loop", r"line 6: <<: an alias is inside its own anchor"),
        ("grid:", "grid:\n  <<: shared", r"line 7: grid: << merges only keys; write <<: \*name"),
        ("grid:", "grid:\n  <<: {steer-seed: x}", r"line 7: steer-seed: 'x' is not a seed"),
        ("grid:", "grid:\n  <<: {steer-seed: 1, steer_seed: 2}", r"line 7: 'steer-seed' is given twice"),
        ("[0%, 50%]", "\n  - 0%\n  - 150%", r"line 10: steer-topk: '150%' is not an amount"),
        ("{active: active.de}", "\n- active.de\n- b: lost.de", r"line 6: references: b: .*lost.de: no such file"),
        ("beam: 1", "precision: int8\nno-fast-path: yes", r"line 3: precision: .* drop it or --no-fast-path"),
        (CLEAN, HEAD + "grid: []", r"line 4: grid: no flag is named"),
        (CLEAN, HEAD + "grid: p2a.pt", r"line 4: grid: expected keys with values"),
        (CLEAN, "", r"is empty"),
        (CLEAN, "[" * 700, r"not YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_config_is_refused_with_its_line_and_key(folder, old, new, message):
    with pytest.raises(UserError, match=message):
        load(folder, CLEAN.replace(old, new))


@pytest.mark.parametrize("seeds", ["0-999999999", "0-9999"])
def test_a_grid_over_the_limit_is_refused_without_being_expanded(folder, seeds):
    many = list(range(1000))
    with pytest.raises(UserError, match=f"over the limit of {MAX_POINTS:,}"):
        load(folder, CLEAN + f"  steer-seed: {seeds}\n  steer-strength: {many}\n  steer-layers: {many}\n")
