from skillmill.core import meters, progress
from skillmill.engine import pool, relay
from skillmill.engine.run import Run
from skillmill.warehouse import mailbox
from skillmill.warehouse.layout import Layout


def test_what_a_pool_process_says_is_shown_once_and_its_warnings_are_kept(tmp_path, capfd):
    def work(run, number):
        progress.expect("step", 3)
        progress.note("it costs\n3 calls")
        progress.warn("odd", "the same \x1b[2J everywhere")
        progress.warn("even", f"number {number}")
        progress.advance("step")

    run = Run(layout=Layout(str(tmp_path), "a-build"))
    with progress.shown(), relay.listening(run.layout):
        progress.warn("even", "number 0")
        try:
            for number in range(2):
                pool.processes(1).submit(pool.call, work, run, number).result()
        finally:
            pool.stop()
        counted = progress._meters
    assert counted.lines()[0].startswith("step: 2 of 3, about ")
    assert capfd.readouterr().err.splitlines() == [
        "warning: number 0",
        "step ...",
        "it costs 3 calls",
        "warning: the same \\x1b[2J everywhere",
        "warning: number 1",
    ]
    assert [tuple(row.values()) for row in mailbox.warnings(run.layout)] == [
        ("even", "number 0"),
        ("even", "number 1"),
        ("odd", "the same \\x1b[2J everywhere"),
    ]


def test_outside_a_build_a_warning_is_only_shown(tmp_path, capsys):
    run = Run(layout=Layout(str(tmp_path), "ended"))
    with relay.listening(run.layout):
        pass
    for late in (run, Run(layout=Layout(str(tmp_path)))):
        pool.call(lambda _, text: progress.warn("odd", text), late, "late")
    assert capsys.readouterr().err == "warning: late\n" * 2
    assert list(tmp_path.iterdir()) == []


def test_a_log_names_the_steps_that_move_with_their_count_and_time_left(monkeypatch):
    from rich.console import Console

    def at(seconds):
        monkeypatch.setattr(meters, "monotonic", lambda: seconds)

    steps = meters.Meters()
    at(0)
    steps.expect("[red]embed", 4_000)
    steps.expect("judge", 2)
    at(60)
    assert steps.lines() == ["judge: 0 of 2, 60 s so far"]
    steps.advance("[red]embed", 1_000)
    assert steps.lines() == ["[red]embed: 1,000 of 4,000, about 3 min left"]
    steps.advance("judge", 3)  # one task was repeated
    at(1_500)
    assert steps.lines() == ["[red]embed: 1,000 of 4,000, about 1 h 15 min left"]
    steps.expect("over at once", 1)
    steps.advance("over at once", 1)
    console = Console(width=80, no_color=True)
    with console.capture() as screen:
        console.print(steps.bars())
    assert [
        " ".join(line.replace("━", "").replace("╸", "").split())
        for line in screen.get().splitlines()
    ] == [
        "[red]embed 1,000 of 4,000 about 1 h 15 min left",
        "judge 2 of 2 took 60 s",
    ]


def test_queued_work_adds_up_and_is_shown_only_when_its_step_starts(tmp_path, capfd):
    def work(run, number):
        progress.expect("parse")
        progress.advance("parse", 2)
        progress.queue("embed", 5)
        progress.queue("judge", 7)

    run = Run(layout=Layout(str(tmp_path), "a-build"))
    with progress.shown():
        with relay.listening(run.layout):
            try:
                for number in range(2):
                    pool.processes(1).submit(pool.call, work, run, number).result()
            finally:
                pool.stop()
        progress.expect("embed")
        progress.advance("embed")
        progress.queue("embed", 1)
        lines = progress._meters.lines()
    assert [line.split(",")[0] for line in lines] == ["parse: 4", "embed: 1 of 11"]
    assert capfd.readouterr().err.splitlines() == ["parse ...", "embed ..."]
