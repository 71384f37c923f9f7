import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.tables import write_csv
from jaxrl_uncertainty.behaviour import sheets
from jaxrl_uncertainty.behaviour.logs import read_log

HEADER = "state,action,reward,next_state,terminated\n"
CLEAN = HEADER + "1,007,0.25,2,False\n2,=1+1,-1250.5,,True\n"
SAVED_AS = {
    "clean": CLEAN,
    "excel": "\ufeffState;Action;Reward;Next State;Terminated\r\n"
    "1;007;0,25;2;FALSE\r\n2;=1+1;-1.250,5;;TRUE\r\n",
    "german": HEADER.replace(",", ";") + "1;007;2,5E-01;2;FALSCH\n2;=1+1;-1250,5;;WAHR\n;;;;\n",
    "utf-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(",", "\t"),
    "titled": 'Study 1, "pilot\n\n' + CLEAN.replace("\n2", "\n\n,,,,\n2"),
    "pandas": "," + HEADER + "0,1,007,0.25,2.0,0.0\n1,2,=1+1,-1250.5,,1.0\n",
    "r": '"state" "action" "reward" "next.state" "terminated"\n'
    '"1" 1 "007" .25 2 F\n"2" 2 "=1+1" -1250.5 NA T',
    "typed": HEADER + ' 1 , 007, 0.25 , 2,\n2, =1+1,"\N{MINUS SIGN}1,250.5",,yes,\n',
    "no flags": "next_state,reward,action,state\n2,0.25,007,1\n,-1250.5,=1+1,2\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_log(tmp_path / "log.csv", **options)

    return read


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_log(read, form):
    log = read(SAVED_AS[form])
    assert list(log.states[log.state]) == [1, 2]
    assert list(log.actions[log.action]) == ["007", "=1+1"]
    assert log.reward.tolist() == [0.25, -1250.5]
    assert log.terminated.tolist() == [False, True]
    assert log.states[log.next_state[0]] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN + "\n1,a,,2,False\n", "line 7: reward is missing"),
        (HEADER + '"two\nlines",a,1,1,1\n1,a,oops,2,0\n', "line 4: reward 'oops' is not a number"),
        (CLEAN + "1,a,NaN,2,0\n1,a,inf,2,0\n", r"line 4 \(and 1 more\): reward is missing"),
        (CLEAN + "1,a,1e30,2,0\n", "line 4: reward '1e30' is beyond"),
        (CLEAN + "1,a,0,5,2,0\n", "line 4: more cells than the header"),
        (HEADER + "1,a,0,5,2,0,7,8\n", "line 2"),
        (CLEAN + ",a,1,2,0\n", "line 4: state is missing"),
        (CLEAN + "1,a,1,,0\n", "line 4: next_state is missing"),
        (CLEAN + "1,a,1,2\n", "line 4: fewer cells"),
        (CLEAN + "1,a,1,2,maybe\n", "line 4: terminated must be TRUE, FALSE, 1 or 0, not 'maybe'"),
        (HEADER + '1,a,"1,234",,1\n', "line 2: reward '1,234' may have a decimal or a thousands mark"),
        (CLEAN.replace(",", ";") + "1;a;0,5;2;0\n", "line 4: reward '0,5' is not a number"),
        (CLEAN.replace("reward", "payoff"), "no column named reward.*'payoff'"),
        (CLEAN.replace("terminated", "Reward"), "two columns named reward"),
        (CLEAN.replace("terminated", "done"), "'done' but none named terminated"),
        (HEADER, "no rows"),
        ("state,action,reward,next_state\n" + "s,a,1,s\n" * 3 + "s,a,1", "line 5: fewer cells"),
        ("action,reward,rt\n" + "a,12,0.5\n" * 3 + "a,1", "line 5: fewer cells"),
        ("", "no column named action"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ju.InputError, match=message):
        read(text)


@pytest.mark.parametrize(("decimal", "reward"), [(".", 1.234), (",", 1234)])
def test_the_user_settles_an_ambiguous_decimal_mark(read, decimal, reward):
    text = "state;action;reward;next_state\ns;a;1.234;s\n"
    with pytest.raises(ju.InputError, match="decimal"):
        read(text)
    assert read(text, decimal=decimal).reward == [reward]


def test_labels_that_look_alike_are_merged_or_pointed_out(read):
    with pytest.raises(ju.InputError, match="line 4: action is spelt both 'Left' and 'left'"):
        read(HEADER + "s,left,1,,1\ns,left,1,,1\ns,Left,1,,1\n")
    with pytest.warns(match="'S' and 's' count as two states"):
        assert len(read(HEADER + "\u00e9,a,1,,1\ne\u0301,a,1,,1\ns,a,1,,1\nS,a,1,,1\n").states) == 3


def test_a_long_log_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 10)
    with pytest.raises(ju.InputError, match="limit of 10 rows"):
        read(HEADER + "s,a,1,s,0\n" * 200)


def test_a_dataframe_keeps_its_labels_and_names_its_bad_rows():
    frame = pd.DataFrame(
        {"Subject": [7, 7], "State": [10, 2], "action": ["a", "b"], "reward": 1, "next_state": [2, np.nan]}
    )
    log = read_log(frame.set_index("Subject"))
    assert (list(log.subjects["subject"]), list(log.states)) == ([7], [2, 10])
    assert (log.next_state[0], log.terminated.tolist()) == (0, [False, True])
    with pytest.raises(ju.InputError, match="row y: reward is missing"):
        read_log(frame.assign(reward=[1, None]).set_axis(["x", "y"]))


def test_without_flags_a_dead_end_terminates_unless_the_log_stops_there(read):
    with pytest.warns() as caught:
        log = read("state,action,reward,next_state\ns,a,1,goal\ns,a,0,s\ns,a,0,new\n")
    assert log.terminated.tolist() == [True, False, False]
    ending, guess = (str(warning.message) for warning in caught)
    assert "ends an episode: 'goal'" in ending and "goes on to 'new'" in guess


LAB = pd.DataFrame(
    {
        "subjID": ["José", "José", "José", "Zoë", "Zoë"],
        "choice": [1, np.nan, 2, 2, 1],
        "outcome": [0.5, np.nan, -1, 3, 1250],
        "RT": [0.41, np.nan, 0.9, 1.2, 0.5],
    }
)
COLUMNS = {"subject": "subjID", "action": "choice", "reward": "outcome"}
WRITERS = {
    "log.xlsx": lambda path: LAB.to_excel(path, startrow=2, index=False),
    "log.parquet": LAB.to_parquet,
    "log.csv.gz": lambda path: LAB.to_csv(path, index=False, na_rep="NA"),
    "log.jsonl": lambda path: LAB.to_json(path, orient="records", lines=True),
    "windows.csv": lambda path: LAB.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "unicode.txt": lambda path: LAB.to_csv(path, index=False, sep="\t", na_rep="NaN", encoding="utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_labs_formats_give_the_same_log(tmp_path, name):
    WRITERS[name](tmp_path / name)
    log = read_log(tmp_path / name, COLUMNS)
    assert log.subjects.values.tolist() == [["José", 2, 1], ["Zoë", 2, 0]]
    assert list(log.actions[log.action]) == [1, 2, 2, 1] and log.reward.tolist() == [0.5, -1, 3, 1250]
    assert log.terminated.all()
    pd.testing.assert_frame_equal(log.table, LAB)


def test_a_workbook_with_a_sheet_for_each_subject_is_not_read_in_part(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        for name, rows in LAB.groupby("subjID"):
            rows.to_excel(book, sheet_name=name)
    with pytest.raises(ju.InputError, match="several sheets"):
        read_log(tmp_path / "log.xlsx", COLUMNS)


BANDIT = pd.DataFrame({"action": [1, 2, 1, 2, 1, 2], "reward": [1, 0, 2, 0, 3, 4]})
HALVES = [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("name", ["user", "ID", "sub", "animal", "Mouse", "subject_nr", "Participant ID"])
def test_subjects_are_never_pooled_in_silence(name):
    log = BANDIT.assign(**{name: [1, 2] * 3})
    with pytest.raises(ju.InputError, match=f"{name}' but none named subject"):
        read_log(log)
    assert len(read_log(log, {"subject": name}).runs) == 2
    assert len(read_log(log, {"subject": None}).runs) == 1


def test_any_column_that_looks_like_subjects_is_pointed_out_and_row_numbers_are_not():
    with pytest.warns(match="if 'Taube' names the subject"):
        read_log(BANDIT.assign(Taube=HALVES, id=range(6)))


def test_a_block_column_must_say_whether_it_resets():
    with pytest.raises(ju.InputError, match=r"'block'.*afresh \(reset\)"):
        read_log(BANDIT.assign(block=HALVES))
    assert read_log(BANDIT.assign(block=list("aabbaa")), {"reset": "block"}).run.tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
    ]
    assert not read_log(BANDIT.assign(block=HALVES), {"reset": None}).run.any()
    with pytest.raises(ju.InputError, match="marks single rows"):
        read_log(BANDIT.assign(reset=[True, False, False] * 2))


def test_a_code_for_missed_trials_is_asked_about_and_can_be_named():
    log = BANDIT.assign(action=[1, -1, 2, -1, 1, 2])
    with pytest.raises(ju.InputError, match="does it mark a missed trial"):
        read_log(log)
    assert read_log(log, missed=-1).position.tolist() == [0, 2, 4, 5]
    assert list(read_log(log, missed=[]).actions) == [-1, 1, 2]
    for word in ("omit", "No response", "time-out"):
        with pytest.raises(ju.InputError, match="does it mark a missed trial"):
            read_log(BANDIT.assign(action=["L", word, "R", word, "L", "R"]))


def test_options_on_offer_come_from_a_list_or_from_several_columns():
    expected = [[True, True, False], [False, True, True]] * 3
    listed = read_log(BANDIT.assign(available=["1 2", [2, 3]] * 3))
    sides = read_log(BANDIT.assign(left=[2, 3] * 3, right=[1, 2] * 3), {"available": ["left", "right"]})
    for log in (listed, sides):
        assert list(log.actions) == [1, 2, 3] and log.available.tolist() == expected
    with pytest.raises(ju.InputError, match=r"row 1 .*action '2' is not among"):
        read_log(BANDIT.assign(available="1,3"))


def test_rewards_may_be_a_sum_and_next_states_may_be_left_to_the_next_row():
    log = BANDIT.assign(loss=-1, state=list("abcabc"), terminated=[0, 0, 1] * 2)
    read = read_log(log, {"reward": ["reward", "loss"]})
    assert read.reward.tolist() == [0, -1, 1, -1, 2, 3] and read.next_state[[0, 1, 3]].tolist() == [1, 2, 1]


def test_a_zero_that_never_pays_is_pointed_out():
    with pytest.warns(match="action 0 always has the same reward"):
        assert len(read_log(BANDIT.assign(action=[1, 0, 2, 0, 1, 2])).actions) == 3


@pytest.mark.filterwarnings("error")
def test_trial_numbers_that_fall_within_a_run_are_pointed_out():
    log = BANDIT.assign(Trial=["9", "10", "11"] * 2)
    with pytest.warns(match="Trial falls back to 9 at row 3"):
        read_log(log)
    read_log(log, {"reset": None})
    read_log(log.assign(reset=HALVES))


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!"])
@pytest.mark.parametrize("role", ["subject", "reset"])
def test_stray_text_among_numbered_labels_is_pointed_out(read, role, cell):
    with pytest.warns(match=f"line 4: {role} is '{cell}' among numbers"):
        log = read(f"{role},action,reward\n1,a,0\n\uff11,b,1\n{cell},a,1\n")
    assert log.run.tolist() == [0, 0, 1]


def test_a_suggested_option_is_one_word_to_a_shell():
    with pytest.raises(ju.InputError, match="--column 'subject=Participant ID'"):
        read_log(BANDIT.assign(**{"Participant ID": HALVES}))


@pytest.mark.parametrize(
    ("name", "write"),
    [("log.parquet", pyarrow.parquet.write_table), ("log.feather", pyarrow.feather.write_feather)],
)
def test_other_columns_reach_the_trials_file_whole(tmp_path, name, write):
    gaze, clock = np.linspace(0, 1, 2000).tolist(), 1700000000123456789
    columns = {
        "action": [1, None, 2],
        "reward": [1, None, 0],
        "digest": [b"\xff", None, b"\xfe"],
        "gaze": [gaze, None, []],
        "clock": [clock, None, clock + 1],
        "evidence": [-np.inf, None, 0.5],
    }
    write(pa.table(columns), tmp_path / name)
    write_csv(ju.fit(tmp_path / name, "delta").trials, tmp_path / "trials.csv")
    trials = pd.read_csv(tmp_path / "trials.csv", dtype={"clock": str})
    assert trials["missed"].tolist() == [False, True, False]
    assert trials.loc[1, ["digest", "gaze", "clock", "evidence"]].isna().all()
    assert trials["digest"][::2].tolist() == [r"b'\xff'", r"b'\xfe'"]
    assert list(map(float, trials["gaze"][0].strip("[]").split())) == gaze
    assert trials["clock"][::2].tolist() == [str(clock), str(clock + 1)]
    assert trials["evidence"][::2].tolist() == [-np.inf, 0.5]
