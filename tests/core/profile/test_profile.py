import codecs
import json
import subprocess
import sys

import pytest

from sse_chaos.core.profile import ProfileLimits
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.profiles import ProfileError, load_profile, parse_profile, ready_profiles

CLEAN = "seed: 42\nrules:\n  - fault: drop\n    eventType: tökén\n    probability: 0.5\n"
AS_DATA = {"seed": 42, "rules": [{"fault": "drop", "eventType": "tökén", "probability": 0.5}]}


def rule(text):
    return next(iter(parse_profile(f"rules: [{text}]".encode()).rules.values()))


def errors(text, **limits):
    with pytest.raises(ProfileError) as caught:
        parse_profile(
            text.encode() if isinstance(text, str) else text, None, ProfileLimits(**limits)
        )
    return str(caught.value)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("utf-32-be"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"%YAML 1.2\n--- # a\n# b\n{CLEAN}...\n".encode(),
        f"---\n{CLEAN}---\n".encode(),
        CLEAN.replace("eventType", "event_type").replace("drop", "DROP").encode(),
        CLEAN.replace("0.5", "50%").encode(),
        CLEAN.replace("0.5", "5e-1").encode(),
        CLEAN.replace("0.5", '"0.5"').encode(),
        b"seed: 42\nrules:\n  - <<: {fault: drop, probability: 1}\n    probability: .5\n"
        + "    eventType: [tökén]".encode(),
        json.dumps(AS_DATA, indent="\t").encode(),
    ],
)
def test_ordinary_spellings_load_as_the_clean_file_does(data):
    assert parse_profile(data) == parse_profile(AS_DATA) == parse_profile(CLEAN.encode())


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "{}", "rules:\n  # - {fault: drop}\n"])
def test_an_empty_profile_has_no_rules(text):
    assert parse_profile(text.encode()).rules == {}


def test_plain_scalars_keep_their_spelling_in_text_fields():
    inject = rule("{fault: inject, eventType: on, send: {id: 010, event: no, data: 1.50}}")
    message = inject.send[0]
    assert (inject.event_type, message.id, message.event, message.text) == (
        ["on"],
        "010",
        "no",
        "1.50",
    )


def test_the_users_own_maps_keep_their_keys_and_get_json_types():
    inject = rule(
        "{fault: inject, send: {data: {snake_key: 1, b: no, c: '2', d: 2026-01-01, e: ~}}}"
    )
    assert inject.send[0].text == '{"snake_key":1,"b":"no","c":"2","d":"2026-01-01","e":null}'


def test_json_text_that_yaml_would_misread():
    text = '{"claim": "\\ud83d\\ude00 a\u2028 b\x85c"}'
    assert parse_profile(text.encode()).claim == "😀 a\u2028 b\x85c"


def test_any_text_survives_being_written_as_yaml():
    texts = [
        "1e3",
        "010",
        "null",
        "",
        "TRUE",
        "a\u2028 b",
        " x\r\n",
        "😀",
        "<<",
        "\x85",
        "\0",
        "\ufeff",
    ]
    data = {"rules": [{"fault": "inject", "send": [{"data": {t: t for t in texts}}]}]}
    assert parse_profile(to_yaml(data).encode()) == parse_profile(data)


def test_default_names_count_within_each_fault():
    rules = [{"fault": "drop", "name": "x"}, {"fault": "split"}, {"fault": "drop"}]
    assert list(parse_profile({"rules": rules}).rules) == ["x", "split-1", "drop-2"]


def test_the_grouped_form_means_what_the_rules_do():
    grouped = {
        "drops": [{"urlPattern": "/a", "probability": 0.15}],
        "delays": [{"delayMs": 750}],
        "corruptions": [{"strategy": "empty"}],
        "closes": [{"probability": 1}],
    }
    rules = [
        {"fault": "drop", "urlPattern": "/a", "probability": 0.15},
        {"fault": "delay", "delayMs": 750},
        {"fault": "corrupt", "strategy": "empty"},
        {"fault": "close", "afterMs": 0},
    ]

    def meaning(profile):
        return {name: rule.model_dump() for name, rule in parse_profile(profile).rules.items()}

    assert meaning({"sse": grouped}) == meaning({"rules": rules})


def test_chaos_makers_websocket_section_loads():
    text = b"""websocket:
      drops: [{urlPattern: /ws, direction: both, probability: 0.1, name: lose}]
      delays: [{urlPattern: '*', direction: outbound, delayMs: 5, probability: 1, onNth: 2}]
      corruptions: [{urlPattern: /ws, direction: inbound, strategy: empty, probability: 1}]
      closes: [{urlPattern: /ws, code: 4000, reason: chaos, probability: 1}]
    """
    rules = parse_profile(text).rules
    assert {name: rule.socket_direction for name, rule in rules.items()} == {
        "lose": "down",
        "lose-up": "up",
        "delay-1": "up",
        "corrupt-1": "down",
        "close-1": "down",
    }
    assert (rules["close-1"].after_ms, rules["close-1"].code) == (0, 4000)
    with pytest.raises(ProfileError, match=r":2: websocket.drops\[0\].direction"):
        parse_profile(b"websocket:\n  drops: [{direction: sideways}]")


def test_chaos_makers_empty_sections_load():
    text = (
        b"network: {failures: []}\nui: {}\nwebsocket:\ngroups: []\nsse: {drops: [{}], closes: []}"
    )
    assert list(parse_profile(text).rules) == ["drop-1"]


def test_extends_starts_from_a_ready_profile():
    name = next(iter(ready_profiles()))
    base = load_profile(name)
    extended = parse_profile({"extends": name, "rules": [{"fault": "refuse", "name": "mine"}]})
    assert (extended.seed, list(extended.rules)) == (base.seed, [*base.rules, "mine"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nrule: []", "profile:2: rule: unknown key; did you mean 'rules'?"),
        ("seed: 1\nseed: 2", "profile:2: seed: the key is repeated"),
        ('{"seed": 1,\n"seed": 2}', "profile:2: seed: the key is repeated"),
        (
            "rules:\n- fault: dorp",
            "profile:2: rules[0].fault: 'dorp' is not a fault; did you mean 'drop'?",
        ),
        (
            "rules:\n- fault: drop\n  event_typ: a",
            "profile:3: rules[0].eventTyp: unknown key; did you mean 'eventType'?",
        ),
        ("rules: [{fault: drop, onNth: 1, on_nth: 2}]", "'onNth' is repeated"),
        ("rules: [{fault: drop, delayMs: 1}]", "it is an option of delay"),
        ("rules: [{fault: drop, onNth: 1, firstN: 2}]", "cannot be used together"),
        ("rules: [{fault: drop, onNth: 0}]", "greater than or equal to 1"),
        ("rules: [{fault: drop, probability: 15}]", "less than or equal to 1"),
        ("rules: [{fault: drop, probability: .nan}]", "probability: should be a"),
        ("rules: [{fault: delay, delayMs: true}]", "delayMs: should be a number"),
        ("rules: [{fault: delay}]", "delayMs: is required"),
        ("rules: [{fault: split, at: utf-8}]", "did you mean 'utf8'?"),
        ("rules: [{fault: close, end: rest}]", "did you mean 'reset'?"),
        ("rules: [{fault: close, afterMs: 1, eventType: a}]", "takes no 'eventType'"),
        ("rules: [{fault: refuse, eventType: a}]", "takes no 'eventType'"),
        ('rules: [{fault: inject, send: {event: "a\\nb"}}]', "one line"),
        ('rules: [{fault: respond, responseHeaders: {a: "b\\r\\nc: d"}}]', "line breaks"),
        ("rules: [{fault: drop, name: a}, {fault: drop, name: a}]", "already named 'a'"),
        (
            "sse:\n  drops:\n  - probabilty: 1",
            "profile:3: sse.drops[0].probabilty: unknown key; did you mean 'probability'?",
        ),
        ("network: {aborts: [{}]}", "the section 'network' is not supported; use rules with"),
        ("sse: {drops: [{matcher: a}]}", "'matcher' is not supported; write that matcher's"),
        ("sse: {closes: [{group: a}]}", "'group' is not supported; leave it out"),
        ("rules: [{fault: drop, matcher: a}]", "'matcher' is not supported"),
        (b"claim: \xed\xa0\xbd", "byte 0xed is not valid here"),
        ("extends: nothing-like-it", "no ready profile is named"),
        ("fixtures: [{urlPattern: /a}]", "needs one of: events, file, llm"),
        ("fixtures: [{file: a.sse}]", "only if the proxy has --fixtures"),
        ("- fault: drop", "a profile is a map"),
        ("seed: 1\nrules: [", "profile:2: not YAML"),
        ("seed: 1\n---\nseed: 2", "a second document"),
        ("seed: !!python/object/apply:os.getpid []", "the tag"),
        ("seed: &a [*a]", "no anchor is named 'a'"),
        ('{"claim": "\\ud83d"}', "half of a surrogate pair"),
        (
            b"seed: 1\nclaim: caf\xe9",
            "profile:2: byte 0xe9 is not valid here; save the file as UTF-8",
        ),
    ],
)
def test_errors_say_where_what_and_how_to_mend(text, message):
    assert message in errors(text)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("rules:\n\t- fault: drop", "spaces, not tabs"),
        ("rules:\n  - fault: drop\n\tlimit: 1", "spaces, not tabs"),
        ("seed:\xa01", "no-break space"),
        ("seed:\xa01\nrules: []", "no-break space"),
        ("rules:\n  - fault:\xa0drop", "no-break space"),
        ("rules:\r\n\xa0\xa0- fault: drop", "no-break space"),
        ("```yaml\nseed: 1\n```", "Markdown fence"),
        ('{\n // note\n "seed": 1\n}', "starts with #"),
        ('{\n "seed": 1 // note\n}', "starts with #"),
        ('{ /* note */ "seed": 1}', "starts with #"),
        ("rules:\n- fault: drop\n  urlPattern: *", "needs quotes"),
        ("rules: [{fault: drop, eventType: *.x}]", "needs quotes"),
        ("rules: [{fault: drop, eventType: *delta}]", "needs quotes"),
    ],
)
def test_a_slip_of_pasting_is_named(text, hint):
    assert hint in errors(text)


@pytest.mark.parametrize(
    "text",
    [
        '{\n\t"claim": "a // b"\n\t"seed": 1}',
        "claim: http://a/*\nrules: [",
        "claim: a\xa0b\nseed: x",
    ],
)
def test_no_hint_is_given_about_what_is_right(text):
    assert ";" not in errors(text)


def test_a_model_knows_its_keys_before_it_is_built():
    """Only a new process has models that are not built."""
    profile = {"rules": [{"fault": "drop", "delayMs": 1}]}
    code = f"from sse_chaos.profiles import parse_profile; parse_profile({profile})"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "it is an option of delay" in said


def test_every_error_is_reported_at_once():
    lines = errors("sed: 1\nrules:\n- fault: x\n- fault: delay\n").splitlines()
    assert [line.split(":")[1] for line in lines] == ["1", "3", "4"]


def test_aliases_are_counted_before_they_expand():
    lines = ["a0: &a0 [x]"] + [f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]" for n in range(1, 30)]
    assert "with its aliases expanded" in errors("\n".join(lines))


@pytest.mark.parametrize("start", ["a: ", '{"a": '])
def test_endless_nesting_is_refused(start):
    assert "deeper than the limit of 64" in errors(start + "[" * 100)
    assert "nest" in errors(start + "[" * 100_000)  # the parser may refuse it first


def test_files_of_a_profile_sent_over_http_stay_inside_the_fixtures_folder(tmp_path):
    (folder := tmp_path / "fixtures").mkdir()
    (folder / "a.sse").write_bytes(b"data: a\n\n")
    (secret := tmp_path / "secret").write_bytes(b"data: no\n\n")
    (folder / "link").symlink_to(secret)
    assert (
        parse_profile({"fixtures": [{"file": "a.sse"}]}, folder).fixtures[0][1].data
        == b"data: a\n\n"
    )
    for name in ("../secret", str(secret), "link"):
        with pytest.raises(ProfileError, match="there is no file"):
            parse_profile({"fixtures": [{"file": name}]}, folder)
