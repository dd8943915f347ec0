"""The runner of long jobs. Events fix the order of what happens on the threads."""

import threading

from embr_engine.base.interruption import interruption_point


def forever(entered, job):
    entered.set()
    while True:
        job.checkpoint()


def test_jobs_do_not_wait_for_each_other_and_end_with_their_folder(user, people):
    jobs, entered, results, stops = user.app.jobs, threading.Event(), [], []
    slow = jobs.start("Slow", lambda: stops.append("slow"))
    slow.step(lambda job: forever(entered, job), results.append)
    user.wait_until(entered.is_set)
    jobs.start("Quick").step(lambda _: "quick", results.append)
    user.wait_until(lambda: results)
    assert len(user.window.job_bar.rows) == 2
    user.window.commands.opener.open([people])
    user.settle()
    user.wait_until(lambda: "embr-job" not in [each.name for each in threading.enumerate()])
    assert (results, stops, jobs.running, user.window.job_bar.rows) == (["quick"], [], [], {})


def test_closing_the_window_ends_a_job(user):
    entered = threading.Event()
    user.app.jobs.start("Slow").step(lambda job: forever(entered, job), print)
    user.wait_until(entered.is_set)
    user.window.close()
    assert "embr-job" not in [each.name for each in threading.enumerate()]


def test_nothing_is_delivered_while_a_modal_job_owns_the_documents(user):
    jobs, order, may_end, has_worked = user.app.jobs, [], threading.Event(), threading.Event()
    has_begun = threading.Event()

    def work(_):
        assert has_begun.wait(30)
        has_worked.set()
        return "background"

    def export(progress):
        has_begun.set()
        assert may_end.wait(30)
        return "modal"

    jobs.start("Background").step(work, order.append)
    jobs.run_modal("Export", export, order.append)
    user.wait_until(has_worked.is_set)
    user.pause(0.2)
    may_end.set()
    user.wait_until(lambda: len(order) == 2)
    assert order == ["modal", "background"]


def test_a_job_waits_between_layers_while_the_solver_works(user):
    order, solving, entered = [], threading.Event(), threading.Event()
    waiting, may_end = threading.Event(), threading.Event()

    def learn(job):
        must_wait = job.worker.must_wait

        def watch():
            if waits := must_wait():
                waiting.set()
            return waits

        job.worker.must_wait = watch
        entered.set()
        assert solving.wait(30)
        interruption_point()
        order.append("layer")

    def solve(_):
        solving.set()
        assert waiting.wait(30)
        order.append("solved")

    user.app.jobs.start("Learning").step(learn, lambda _: may_end.set())
    user.wait_until(entered.is_set)
    user.app.workers.solver.submit("stroke", solve)
    user.wait_until(may_end.is_set)
    assert order == ["solved", "layer"]


def test_a_job_that_starts_after_closing_gets_no_thread(user):
    user.window.close()
    user.wait_until(user.window.isHidden)
    before = set(threading.enumerate())
    user.app.jobs.start("Late").step(lambda _: None, lambda _: None)
    assert set(threading.enumerate()) <= before
