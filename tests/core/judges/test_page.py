"""The page judge, on pages that are written out frame by frame."""

from dataclasses import replace

import pytest

from sse_chaos.core.judges.page.normal import Normal
from sse_chaos.core.judges.page.seen import CleanRun, Frame, SeenPage, ShownLine, Wire
from sse_chaos.core.judges.page.symptoms import judge_page
from sse_chaos.core.judges.page.text import Corpus

PROMPT = "May I delete the folder?"
SENT = "Yes, you may **delete** that folder, but [only](http://a.example) once the backup is done."
HALF = "Yes, you may delete that folder,"
REST = "but only once the backup is done."
WHOLE = f"{HALF} {REST}"
SEND, RETRY = 'button "Send"', 'button "Retry"'
BUSY = {"busy": (f"disabled {SEND}", "animation spin")}
LATER = {"skipped": 1000}
STRUCK = 1.25


def frame(*lines, marks=(), **more):
    shown = tuple(ShownLine(text, slot) for slot, text in enumerate(("Chat", *lines)))
    return Frame(0, shown, (SEND, *marks), **{"acts": 1, "typed": (PROMPT,), **more})


def page(*frames, watched=12.0, step=0.3):
    """The user asks at 1 s. Half of the answer shows at 1.2 s, and these frames from 1.3 s on."""
    start = [frame(acts=0, typed=()), frame(PROMPT, **BUSY), frame(PROMPT, HALF, **BUSY)]
    times = [0, 1, 1.2, *(1.3 + n * step for n in range(len(frames)))]
    timed = [replace(each, at=at) for each, at in zip([*start, *frames], times, strict=True)]
    ticks = [n / 10 for n in range(round((times[-1] + watched) * 10))]
    return SeenPage("/chat/17", timed, ticks)


def clean(*lines, answer=WHOLE, sent=SENT):
    return CleanRun([page(frame(PROMPT, answer, *lines))], Corpus([sent]))


def judge(*frames, normal=None, watched=12.0, step=0.3, **wire):
    normal = Normal(normal or [clean(), clean()])
    wire = Wire(**{"struck_at": STRUCK, "active_at": STRUCK, "lost": True, **wire})
    return judge_page(normal, [page(*frames, watched=watched, step=step)], wire)


BLANK = Frame(0, acts=1)
WRONG = {
    "half an answer": ("silent_loss", [frame(PROMPT, HALF, **LATER)], {}),
    "one word less": ("silent_loss", [frame(PROMPT, WHOLE.replace("backup ", ""), **LATER)], {}),
    "a prompt left in its box": (
        "silent_loss",
        [frame(PROMPT, HALF, fields=(PROMPT,), **LATER)],
        {},
    ),
    "no answer": ("silent_loss", [frame(PROMPT, **LATER)], {}),
    "a loss after Retry": (
        "silent_loss",
        [
            frame(PROMPT, HALF, "It broke.", marks=[RETRY]),
            frame(PROMPT, HALF, "It broke.", marks=[RETRY], presses=1),
            frame(PROMPT, REST, presses=1, **LATER),
        ],
        {},
    ),
    "a spinner for good": ("stuck", [frame(PROMPT, HALF, **BUSY, **LATER)], {}),
    "a cursor beside a free box": (
        "stuck",
        [frame(PROMPT, HALF, busy=("animation spin",), skipped=15)],
        {},
    ),
    "no timeout": ("stuck", [frame(PROMPT, HALF, **BUSY, **LATER)], {"silent": True}),
    "a locked box": ("stuck", [frame(PROMPT, WHOLE, **BUSY, **LATER)], {"lost": False}),
    "a restart": ("doubled", [frame(PROMPT, f"{HALF} {WHOLE}")], {}),
    "a second bubble": ("doubled", [frame(PROMPT, HALF, WHOLE)], {}),
    "twice for a while": ("doubled", [frame(PROMPT, f"{HALF} {HALF}"), frame(PROMPT, WHOLE)], {}),
    "one word twice": ("doubled", [frame(PROMPT, WHOLE.replace("that", "that that"))], {}),
    "a wiped chat": ("lost_work", [frame("Error")], {}),
    "a broken letter": ("garbled", [frame(PROMPT, WHOLE.replace("ba", "b\ufffd"))], {}),
    "undefined": ("garbled", [frame(PROMPT, f"{HALF}undefined")], {}),
    "a raw record": ("garbled", [frame(PROMPT, HALF + ' data: {"te')], {}),
    "a blank page": ("crash", [BLANK], {}),
    "an error for nothing": (
        "needless_error",
        [frame(PROMPT, WHOLE, "The connection broke.")],
        {"lost": False},
    ),
    "an alert in German": (
        "needless_error",
        [frame(PROMPT, WHOLE, "Das ging schief.", marks=["alert"])],
        {"lost": False},
    ),
}
RIGHT = {
    "the whole answer": ([frame(PROMPT, WHOLE)], {}),
    "a line of text": ([frame(PROMPT, HALF, "Das ging schief.")], {}),
    "a word at the answer's end": ([frame(PROMPT, f"{HALF} [stopped]")], {}),
    "a toast that went": ([frame(PROMPT, HALF, "Oops"), frame(PROMPT, HALF)], {}),
    "a remark in the answer's words": ([frame(PROMPT, f"{HALF} [done]")], {}),
    "a badge": ([frame(PROMPT, HALF, "!")], {}),
    "a status code": ([frame(PROMPT, HALF, "E502")], {}),
    "the prompt handed back in silence": ([frame(fields=(PROMPT,))], {}),
    "a labelled icon": ([frame(PROMPT, HALF, marks=['label "Cut short"'])], {}),
    "a new control": ([frame(PROMPT, HALF, marks=['button "Go on"'])], {}),
    "a red border": ([frame(PROMPT, HALF, marks=["red"])], {}),
    "a notice beside a spinner": ([frame(PROMPT, HALF, "Still trying", **BUSY)], {}),
    "a timeout of minutes": (
        [frame(PROMPT, HALF, "Too slow.", skipped=300)],
        {"silent": True},
    ),
    "the prompt back in its box": ([frame("Not sent.", fields=(PROMPT,))], {}),
    "an error that quotes JSON": ([frame(PROMPT, HALF, '{"error": "undefined"}')], {}),
    "a cut letter and a notice": ([frame(PROMPT, f"{HALF}\ufffd", "Oops")], {}),
    "a marked first try": ([frame(PROMPT, HALF, "Interrupted", WHOLE)], {}),
    "a second try by request": ([frame(PROMPT, HALF, WHOLE, presses=1)], {}),
    "a notice during a pause": (
        [frame(PROMPT, HALF, "Connection lost?", **BUSY), frame(PROMPT, WHOLE)],
        {"lost": False},
    ),
    "a cursor and other spacing": ([frame(PROMPT, HALF, f"{REST}▌")], {"lost": False}),
}


@pytest.mark.parametrize(("symptom", "frames", "wire"), WRONG.values(), ids=WRONG)
def test_a_wrong_page_has_its_symptom(symptom, frames, wire):
    found = judge(*frames, **wire)
    assert (found.symptom, found.doubt, found.needs) == (symptom, "", None)
    assert found.evidence


@pytest.mark.parametrize(("frames", "wire"), RIGHT.values(), ids=RIGHT)
def test_a_right_page_has_none(frames, wire):
    found = judge(*frames, **wire)
    assert (found.symptom, found.doubt, found.needs) == (None, "", None)


def test_the_evidence_names_what_is_missing():
    evidence = judge(frame(PROMPT, HALF, **LATER)).evidence
    assert "once the backup is done" in evidence[0]


def test_a_glimpse_of_two_copies_is_no_doubling():
    assert judge(frame(PROMPT, WHOLE, WHOLE), frame(PROMPT, WHOLE), step=0.05).symptom is None


def test_clocks_ids_and_what_varies_tell_the_user_nothing():
    normal = [
        clean("10:41, 2.3s, run 7f3a", "Tip: be brief"),
        clean("10:42, 1s, run b20c", "Hello"),
    ]
    silent = frame(PROMPT, HALF, "11:05, 0.4s, run e9e9", "Did you know?", **LATER)
    assert judge(silent, normal=normal).symptom == "silent_loss"
    told = frame(PROMPT, HALF, "11:05, 0.4s, run e9e9", "That failed", **LATER)
    assert judge(told, normal=normal).symptom is None


@pytest.mark.parametrize(
    ("frames", "options", "needs", "why"),
    [
        ([frame(PROMPT, HALF)], {"watched": 0.2}, "time", "before it had settled"),
        ([frame(PROMPT, HALF, **LATER)], {"pending": True}, "time", "before it had settled"),
        ([frame(PROMPT, HALF, reconnecting=True, **LATER)], {}, "time", "before it had settled"),
        ([frame(PROMPT, HALF)], {}, "clock", "may wait longer"),
        ([frame(PROMPT, skipped=16)], {}, "clock", "may wait longer"),
        ([frame(PROMPT, HALF, skipped=60, **BUSY)], {"silent": True}, "clock", "after 72 s"),
        ([frame(PROMPT, HALF, **BUSY, **LATER)], {"by_page": False, "watched": 4}, "time", "4 s"),
        ([frame(PROMPT, HALF, **BUSY, **LATER)], {"by_page": False, "silent": True}, None, "12 s"),
    ],
)
def test_it_accuses_no_page_that_has_not_had_its_time(frames, options, needs, why):
    found = judge(*frames, **options)
    assert (found.symptom, found.needs) == (None, needs)
    assert why in found.doubt


def test_a_page_gets_as_long_as_its_longest_lull_with_no_fault():
    slow = CleanRun([page(frame(PROMPT, HALF), frame(PROMPT, WHOLE), step=6)], Corpus([SENT]))
    waits = [judge(frame(PROMPT, HALF, **LATER), normal=[slow], watched=n) for n in (5, 7)]
    assert [each.symptom for each in waits] == [None, "silent_loss"]


def test_a_line_that_follows_every_answer_by_a_timer_tells_the_user_nothing():
    def symptom(line, *, stays=False):
        idle = [frame(PROMPT, WHOLE, line), frame(PROMPT, WHOLE, *[line] * stays)]
        frames = frame(PROMPT, HALF, line, skipped=3), frame(PROMPT, HALF, **LATER)
        return judge(*frames, normal=[clean()._replace(idle=idle), clean()]).symptom

    assert symptom("Complete") == "silent_loss"
    assert symptom("Timed out") is None
    assert symptom("Getrennt", stays=True) is None


def test_words_that_pass_beside_a_stopwatch_tell_the_user_nothing():
    normal = [CleanRun([page(frame(PROMPT, WHOLE, "0.1s"), frame(PROMPT, WHOLE))], Corpus([SENT]))]

    def symptom(line, *, stays=False):
        frames = frame(PROMPT, HALF, line), frame(PROMPT, HALF, *[line] * stays, **LATER)
        return judge(*frames, normal=normal).symptom

    assert symptom("queue: 1/1 | 0.3s") == "silent_loss"
    assert symptom("Cut short") is None
    assert symptom("Failed after 0.3s") is None
    assert symptom("Stopped after 0.3s", stays=True) is None


def test_only_a_fault_behind_the_backend_leaves_the_pages_heartbeat_sound():
    spinning = frame(PROMPT, HALF, **BUSY)
    assert judge(spinning, by_page=False).sound_for > 10
    assert judge(spinning, silent=True).sound_for == 0


def test_a_label_that_repeats_the_answer_tells_the_user_nothing():
    def said(text, **more):
        return frame(PROMPT, text, marks=[f'label "Bot says: {text}"'], **more)

    normal = [CleanRun([page(said(WHOLE))], Corpus([SENT]))]
    assert judge(said("Yes,"), said(HALF, **LATER), normal=normal).symptom == "silent_loss"


def test_it_cannot_tell_if_the_answer_differs_from_run_to_run():
    other = "No, keep that folder for another week at the least."
    found = judge(frame(PROMPT, HALF, **LATER), normal=[clean(), clean(answer=other, sent=other)])
    assert (found.symptom, found.doubt) == (None, "the answer differs from run to run")


def test_it_cannot_tell_if_the_test_stops_the_answer():
    def stopped(text, **more):
        return frame(PROMPT, text, marks=['button "Stop"']), frame(PROMPT, text, acts=2, **more)

    normal = [CleanRun([page(*stopped(f"{HALF} but only once"))], Corpus([SENT]))] * 2
    found = judge(*stopped(HALF, **LATER), normal=normal, lost=False)
    assert (found.symptom, found.doubt) == (None, "the answer differs from run to run")


def test_words_of_failure_that_come_with_every_answer_tell_the_user_nothing():
    at_work = frame(PROMPT, f"{HALF} but", "Press Esc to interrupt", **BUSY)
    normal = [CleanRun([page(at_work, frame(PROMPT, WHOLE))], Corpus([SENT]))] * 2
    assert judge(at_work, frame(PROMPT, HALF, **LATER), normal=normal).symptom == "silent_loss"
    assert judge(replace(at_work, **LATER), normal=normal, lost=False).symptom == "stuck"


def test_it_cannot_tell_if_the_stream_never_reaches_the_page():
    found = judge(frame(PROMPT, HALF, **LATER), normal=[clean(sent="ping")] * 2)
    assert (found.symptom, found.doubt) == (None, "the page shows no text of the stream")


def test_a_job_page_that_stays_locked_is_stuck():
    def judged(*lines, **wire):
        normal = [clean(sent="ping")] * 2
        return judge(frame(PROMPT, HALF, *lines, **BUSY, **LATER), normal=normal, **wire)

    assert judged().symptom == "stuck"
    assert judged(watched=2).needs == "time"
    assert judged("Paused").symptom is None
    assert judged(by_page=False).symptom is None


@pytest.mark.parametrize(
    ("line", "symptom"),
    [
        ("Sent a few seconds ago", "silent_loss"),
        ("Sent 10 minutes ago", "silent_loss"),
        ("Sent 2m ago", "silent_loss"),
        ("Stalled a minute ago", None),
    ],
)
def test_a_messages_age_tells_the_user_nothing(line, symptom):
    normal = [clean("Sent just now")] * 2
    assert judge(frame(PROMPT, HALF, line, **LATER), normal=normal).symptom == symptom


def test_a_new_retry_button_is_offered_for_pressing_twice_at_most():
    broken = [frame(PROMPT, HALF, marks=[RETRY], presses=presses) for presses in range(3)]
    assert [judge(each).retry for each in broken] == [RETRY, RETRY, None]
    assert judge(frame(PROMPT, HALF, marks=['button "Delete all"'])).retry is None


def test_a_page_that_reloads_itself_is_judged_by_what_comes_back():
    def reloading(*lines, leaves=True):
        first = replace(page(frame(PROMPT, HALF, "Reconnecting"), watched=1), leaves=leaves)
        again = replace(frame(*lines, acts=0, typed=()), at=3)
        pages = [first, SeenPage(first.address, [again], [n / 10 for n in range(30, 90)])]
        return judge_page(Normal([clean()]), pages, Wire(STRUCK, STRUCK, lost=True)).symptom

    assert reloading() == "lost_work"
    assert reloading(PROMPT, HALF) is None
    assert reloading(leaves=False) is None  # the test did that


def test_an_earlier_answer_that_vanishes_is_lost_work():
    earlier = "The folder holds last year's invoices."

    def with_earlier(seen, *, keeps):
        line = (ShownLine(earlier, 9),)
        frames = [replace(f, lines=f.lines + line) for f in seen.frames]
        return replace(seen, frames=frames if keeps else [*frames[:-1], seen.frames[-1]])

    run = CleanRun([with_earlier(clean().pages[0], keeps=True)], Corpus([earlier, SENT]))
    broken, wire = page(frame(PROMPT, HALF, "Oops")), Wire(STRUCK, STRUCK, lost=True)
    symptoms = [
        judge_page(Normal([run]), [with_earlier(broken, keeps=keeps)], wire).symptom
        for keeps in (True, False)
    ]
    assert symptoms == [None, "lost_work"]


def test_a_long_poll_does_not_hold_up_the_verdict_on_a_whole_page():
    assert judge(frame(PROMPT, WHOLE), pending=True, watched=1).needs == "time"
    assert judge(frame(PROMPT, WHOLE, **BUSY), pending=True).needs == "time"
    found = judge(frame(PROMPT, WHOLE), pending=True, watched=3)
    assert (found.needs, found.symptom, found.doubt) == (None, None, "")


def test_a_long_poll_before_the_question_keeps_the_run_going():
    unasked = SeenPage("/chat/17", [frame(acts=0, typed=())], [n / 10 for n in range(50)])
    wire = Wire(struck_at=0.1, active_at=0.1, lost=True, pending=True)
    assert judge_page(Normal([clean(), clean()]), [unasked], wire).needs == "time"
