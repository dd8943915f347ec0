import threading

import numpy as np
import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.networks import runtime
from embr_engine.networks.global_attention import GlobalAttention, sample_keys
from embr_engine.networks.graph import Graph
from embr_engine.networks.layers import Linear
from tests.engine.networks.variants import noise

GPU = "DmlExecutionProvider"


def doubler():
    graph = Graph()
    return graph.compile(graph.input("x", None) * 2.0)


def double(session):
    return session(x=np.array([1, 2], np.float32))[0].tolist()


@pytest.fixture
def gpu(monkeypatch):
    """A provider that works on the CPU, until ``trouble`` says how it fails."""
    ort = runtime.onnxruntime()

    class Gpu(real := ort.InferenceSession):
        trouble, runs = None, 0

        def __init__(self, model, options, providers, **more):
            self.is_gpu = providers == [GPU] and self.trouble != "lacks its libraries"
            if self.is_gpu and self.trouble == "refuses":
                raise RuntimeError("no device")
            real.__init__(self, model, options, [runtime.CPU_PROVIDER], **more)

        def get_providers(self):
            return [GPU] * self.is_gpu + [runtime.CPU_PROVIDER]

        def run(self, *arguments):
            if self.is_gpu and self.trouble == "runs out of memory":
                raise RuntimeError("out of memory")
            Gpu.runs += self.is_gpu
            return real.run(self, *arguments)

    monkeypatch.setattr(ort, "InferenceSession", Gpu)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [GPU, runtime.CPU_PROVIDER])
    monkeypatch.setattr(runtime, "_failed_providers", set())
    return Gpu


def test_an_installed_gpu_is_used_unless_the_cpu_is_asked_for(gpu, monkeypatch, caplog):
    assert double(doubler()) == [2, 4] and gpu.runs == 1
    monkeypatch.setenv("EMBR_DEVICE", "CPU")
    assert double(doubler()) == [2, 4] and gpu.runs == 1 and not caplog.messages
    monkeypatch.setenv("EMBR_DEVICE", "tpu")
    with pytest.raises(EmbrError, match="EMBR_DEVICE"):
        doubler()


@pytest.mark.parametrize("trouble", ["refuses", "lacks its libraries", "runs out of memory"])
def test_a_failing_gpu_gives_way_to_the_cpu_with_one_message(gpu, trouble, caplog):
    gpu.trouble = trouble
    assert [double(session) for session in (doubler(), doubler())] == [[2, 4]] * 2
    (message,) = caplog.messages
    assert "run on the CPU" in message and runtime.device().type == "cpu" and not gpu.runs


@pytest.mark.parametrize("threads", "13")
def test_work_is_in_order_stops_at_a_cancel_and_leaves_no_thread(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert runtime.run_all(str, range(9), lambda: None) == list("012345678")
    begun, askers = [], []

    def cancel_the_fifth():
        askers.append(threading.current_thread())
        if len(askers) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runtime.run_all(begun.append, range(9), cancel_the_fifth)
    assert sorted(begun) == [0, 1, 2, 3] and set(askers) == {threading.current_thread()}
    assert not [one for one in threading.enumerate() if one.name.startswith("embr-network")]


def test_the_largest_int8_products_do_not_overflow():
    graph, layer = Graph(), Linear(np.repeat([[1], [-1]], 64, 1).astype("f"), np.zeros(2, "f"))
    (sums,) = graph.compile(layer(graph.input("x", None, 64), int8=True))(x=np.ones((8, 64), "f"))
    assert sums == pytest.approx(np.tile([64, -64], (8, 1)))


def test_a_sample_of_keys_keeps_the_important_and_weighs_the_rest_for_all():
    importance = np.ones(4000)
    importance[[7, 3001]] = 500
    kept, chances = sample_keys(importance, np.arange(100, 120))
    assert {7, 3001, *range(100, 120)} <= set(kept) and len(kept) < 1020
    assert (1 / chances).sum() == pytest.approx(4000, abs=10)


def test_sampled_attention_finds_the_far_key_that_all_queries_want():
    queries, keys, values = (0.2 * noise(name, (2, 49 * 33, 8)) for name in "qkv")
    queries[..., 0], keys[:, 1000, 0], values[:, 1000] = 1, np.log(49 * 33), 5
    attention, projected = GlobalAttention(), (queries, keys, values)
    exact = attention.exact(projected, [slice(None)], lambda: None)
    assert exact.mean() == pytest.approx(2.5, abs=0.2)
    assert attention.sampled(projected, 33, lambda: None) == pytest.approx(exact, abs=0.05)


def test_a_loaded_graph_leaves_the_gpu_once_the_cpu_is_asked_for(gpu):
    session = doubler()
    assert double(session) == [2, 4] and gpu.runs == 1
    runtime.ask_for_device("cpu")
    assert double(session) == [2, 4] and gpu.runs == 1


@pytest.mark.parametrize("cores", ["1", "2"])
def test_background_work_runs_once_and_hands_on_its_error(monkeypatch, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    threads = []
    result = runtime.in_background(lambda: threads.append(threading.current_thread()) or 7)
    assert result() == result() == 7
    assert [thread is threading.current_thread() for thread in threads] == [cores == "1"]
    failing = runtime.in_background(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        failing()


def test_runs_that_share_the_cores_take_one_thread_each(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    kind, used = runtime.onnxruntime().InferenceSession, []

    def run(session, *arguments, really=kind.run):
        used.append(session.get_session_options().intra_op_num_threads)
        return really(session, *arguments)

    monkeypatch.setattr(kind, "run", run)
    graph = Graph()
    session = graph.compile(graph.input("x", None) * 2.0, threads=2)
    for count in (1, 3):
        assert runtime.run_all(double, count * [session], lambda: None) == count * [[2, 4]]
    assert used == [2, 1, 1, 1]
