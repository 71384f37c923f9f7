import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.behaviour import sheets
from jaxrl_uncertainty.behaviour.logs import read_log

HEADER = "state,action,reward,next_state,terminated\n"
CLEAN = HEADER + "1,NA,0.25,2,False\n2,=1+1,-1250.5,,True\n"
SAVED_AS = {
    "clean": CLEAN,
    "excel": "\ufeffState;Action;Reward;Next State;Terminated\r\n"
    "1;NA;0,25;2;FALSE\r\n2;=1+1;-1.250,5;;TRUE\r\n",
    "german": HEADER.replace(",", ";") + "1;NA;2,5E-01;2;FALSCH\n2;=1+1;-1250,5;;WAHR\n;;;;\n",
    "utf-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(",", "\t"),
    "titled": 'Study 1, "pilot\n\n' + CLEAN.replace("\n2", "\n\n,,,,\n2"),
    "pandas": "," + HEADER + "0,1,NA,0.25,2.0,0.0\n1,2,=1+1,-1250.5,,1.0\n",
    "r": '"state" "action" "reward" "next.state" "terminated"\n"1" 1 "NA" .25 2 F\n"2" 2 "=1+1" -1250.5 NA T',
    "typed": HEADER + ' 1 , NA, 0.25 , 2,\n2, =1+1,"\N{MINUS SIGN}1,250.5",,yes,\n',
    "no flags": "next_state,reward,action,state\n2,0.25,NA,1\n,-1250.5,=1+1,2\n",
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
    assert list(log.states[log.state]) == ["1", "2"]
    assert list(log.actions[log.action]) == ["NA", "=1+1"]
    assert log.reward.tolist() == [0.25, -1250.5]
    assert log.terminated.tolist() == [False, True]
    assert log.states[log.next_state[0]] == "2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN + "\n1,a,,2,False\n", "line 7: reward is missing"),
        (HEADER + '"two\nlines",a,1,1,1\n1,a,oops,2,0\n', "line 4: reward 'oops' is not a number"),
        (CLEAN + "1,a,NaN,2,0\n1,a,inf,2,0\n", r"line 4 \(and 1 more\): reward 'NaN' is not"),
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
        ("", "no column named state"),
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
    with pytest.warns(match="'Left' and 'left' count as two actions"):
        log = read(HEADER + "\u00e9,left,1,,1\ne\u0301,Left,1,,1\n")
    assert (len(log.states), len(log.actions)) == (1, 2)


def test_a_long_log_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 10)
    with pytest.raises(ju.InputError, match="limit of 10 rows"):
        read(HEADER + "s,a,1,s,0\n" * 200)


def test_a_dataframe_keeps_its_labels_and_names_its_bad_rows():
    frame = pd.DataFrame(
        {"Subject": [7, 7], "State": [10, 2], "action": ["a", "b"], "reward": 1, "next_state": [2, np.nan]}
    )
    log = read_log(frame.set_index("Subject"))
    assert (list(log.subjects), list(log.states)) == ([7], [2, 10])
    assert (log.next_state[0], log.terminated.tolist()) == (0, [False, True])
    with pytest.raises(ju.InputError, match="row y: reward is missing"):
        read_log(frame.assign(reward=[1, None]).set_axis(["x", "y"]))


def test_without_flags_a_dead_end_terminates_unless_the_log_stops_there(read):
    with pytest.warns() as caught:
        log = read("state,action,reward,next_state\ns,a,1,goal\ns,a,0,s\ns,a,0,new\n")
    assert log.terminated.tolist() == [True, False, False]
    ending, guess = (str(warning.message) for warning in caught)
    assert "ends an episode: 'goal'" in ending and "goes on to 'new'" in guess
