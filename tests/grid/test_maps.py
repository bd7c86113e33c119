import pytest

import swarmsim as sw

ROWS = ["..#", "#..", ".##"]
DRAWING = "\n".join(ROWS) + "\n"
MOVING_AI = "type octile\nheight 3\nwidth 3\nmap\n.G@\nOS.\n.TW\n"
SAVED_AS = {
    "clean": str,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "spaces": lambda text: text.replace("\n", " \t\n  "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "upper case": str.upper,
    "lower case": str.lower,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "floor.map"


@pytest.mark.parametrize("text", [DRAWING, MOVING_AI])
@pytest.mark.parametrize("variant", SAVED_AS)
def test_both_formats_load_however_they_are_saved(text, variant, path):
    path.write_bytes(SAVED_AS[variant](text).encode())
    loaded = sw.MapFile.load(path)
    assert (loaded.rows, loaded.shape) == (ROWS, (3, 3))
    assert loaded == sw.MapFile.from_string(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("..\n\n .x\n", "line 3, column 3: unknown character 'x'"),
        ("...\n..\n", "line 2, column 3: this row has 2 cells"),
        (MOVING_AI.replace("OS.", "O#."), "line 6, column 2: unknown character '#'"),
        (MOVING_AI.replace("width 3", "width 2"), "line 5, column 3: .*header says 2"),
        (MOVING_AI.replace("height 3", "height 2"), "line 7, column 1: .*header says 2"),
        (MOVING_AI.replace("height 3", "height 9999999999"), "line 7, column 1: .*has 3 rows"),
        (MOVING_AI.replace("height 3", "height H"), "line 2, column 1: expected 'height H'"),
        ("type octile\nheight 3\n", "line 2, column 1: .*ends before 'width W'"),
        ("\n \n", "is empty"),
    ],
)
def test_a_bad_map_is_an_error_with_its_place(text, message, path):
    path.write_text(text)
    with pytest.raises(ValueError, match=rf"floor\.map,? {message}"):
        sw.MapFile.load(path)


def test_an_unreadable_file_is_named(path):
    with pytest.raises(ValueError, match=r"cannot read the map .*floor\.map"):
        sw.make("empty", map=str(path))
    path.write_text(DRAWING, "utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        sw.MapFile.load(path)


@pytest.mark.parametrize("recipe", ["empty", "comm-coverage"])
def test_a_map_sets_the_size_and_travels_in_the_spec(recipe, path):
    path.write_text(DRAWING + "...\n")
    env = sw.make(recipe, map=path)
    path.unlink()
    assert (env.grid_h, env.grid_w) == (4, 3) and env.spec()["map"] == [*ROWS, "..."]
    assert sw.make_from(env.spec()) == env
    assert env.replace(n_agents=2).terrain == env.terrain
    with pytest.raises(ValueError, match="drop n_obstacles"):
        env.replace(n_obstacles=1)
