"""Running graphs on ONNX Runtime: on which device, on how many threads, and without telemetry.

A network is a chain of small graphs, each run on a few hundred tokens at a time. So its
temporaries stay in the processor's cache, and it can be paused or cancelled between any two runs.
"""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from embr_engine.base.errors import EmbrError, check_choice

CPU_PROVIDER = "CPUExecutionProvider"
GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
DEVICES = ("auto", "cpu")
MAX_THREADS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")

OnStep = Callable[[], None]
"""Called on the caller's thread between short steps. It may wait, or raise to cancel."""

DEVICE_LOG = logging.getLogger("embr.device")
"""Hears one warning when a GPU fails, on the thread that met the failure."""

_starting = threading.Lock()
_failed_providers: set[str] = set()
_crowded = threading.local()  # marks the threads that have no second core to themselves


class NetworkError(EmbrError):
    """ONNX Runtime refused a graph, or failed to run it."""


@dataclass(frozen=True)
class Device:
    provider: str

    @property
    def type(self) -> str:
        return "cpu" if self.provider == CPU_PROVIDER else "gpu"


def asked_device() -> str:
    asked = os.environ.get("EMBR_DEVICE", "").strip().lower() or "auto"
    check_choice("EMBR_DEVICE", asked, DEVICES)
    return asked


def ask_for_device(name: str) -> None:
    """Holds from the next run of a graph on, and for the processes that this one starts."""
    check_choice("The device", name, DEVICES)
    os.environ["EMBR_DEVICE"] = name


def device() -> Device:
    """The first installed GPU provider that has not failed, unless the CPU is asked for."""
    installed = onnxruntime().get_available_providers() if asked_device() == "auto" else []
    usable = (name for name in GPU_PROVIDERS if name in installed and name not in _failed_providers)
    return Device(next(usable, CPU_PROVIDER))


def thread_count() -> int:
    """OMP_NUM_THREADS, by which a batch shares the cores among its processes, or else all cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(int(asked) if asked.isdecimal() else cores or 1, MAX_THREADS) or 1


def onnxruntime() -> Any:
    """The only way in to the library, whose official builds report to Microsoft by default."""
    with _starting:
        return _start()


@cache
def _start() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library starts
    import onnxruntime as ort

    ort.disable_telemetry_events()  # for Windows' event tracing, which ignores the variable
    ort.set_default_logger_severity(4)  # faults arrive as exceptions
    # One arena for all sessions, where each would otherwise keep its own peak.
    memory = ort.OrtMemoryInfo(
        "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    )
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"arena_extend_strategy": 1}))
    return ort


class GraphSession:
    """A loaded graph, which any thread may call. If the GPU fails, it goes on on the CPU."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        self._model, self._threads = model, threads
        self._gpu_lock = threading.Lock()  # DirectML takes one run at a time
        self._gpu = self._cpu = self._on_one_core = None
        if (chosen := device()).type == "gpu":
            try:
                self._gpu = self._open(chosen.provider, threads)
            except Exception as error:  # the library's errors share no narrower class
                _give_up(chosen.provider, error)
        if self._gpu is None:
            self._open_on_cpu()

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        inputs = {name: np.ascontiguousarray(value) for name, value in inputs.items()}
        with self._gpu_lock:
            if self._gpu is not None and device().type == "cpu":
                self._gpu = None
            if self._gpu is not None:
                try:
                    return self._gpu.run(None, inputs)
                except Exception as error:
                    _give_up(self._gpu.get_providers()[0], error)
                    self._gpu = None
            session = self._cpu or self._open_on_cpu()
        if getattr(_crowded, "is_set", False):  # a run's own threads would spin for want of a core
            session = self._on_one_core
        try:
            return session.run(None, inputs)
        except Exception as error:
            raise NetworkError(f"A network failed to run: {error}") from error

    def _open_on_cpu(self) -> Any:
        try:
            sessions = {count: self._open(CPU_PROVIDER, count) for count in {1, self._threads}}
        except Exception as error:
            raise NetworkError(str(error)) from error
        for session in sessions.values():
            # The library keeps this second copy of the weights only to change providers.
            self._model = session._model_bytes = b""
        self._on_one_core, self._cpu = sessions[1], sessions[self._threads]
        return self._cpu

    def _open(self, provider: str, threads: int) -> Any:
        ort = onnxruntime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for every shape of input
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        if provider == "CUDAExecutionProvider":
            _preload_cuda()
        session = ort.InferenceSession(self._model, options, [provider], enable_fallback=False)
        if provider not in session.get_providers():  # as when its libraries are missing
            raise RuntimeError("it could not be started")
        return session


@cache
def _preload_cuda() -> None:
    """Finds the CUDA libraries that pip installed, which are not on the system's path."""
    onnxruntime().preload_dlls()


def _give_up(provider: str, error: Exception) -> None:
    if provider not in _failed_providers:
        _failed_providers.add(provider)
        DEVICE_LOG.warning(
            "The GPU (%s) failed, so the networks run on the CPU: %s. "
            "To leave the GPU alone, use --device cpu.",
            provider,
            str(error).strip().partition("\n")[0],
        )


def _mark_crowded(busy_threads: int) -> None:
    _crowded.is_set = 2 * busy_threads > thread_count()


def in_background(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begins it on another core, if there is one. The call that is returned gives its result."""
    if thread_count() == 1:
        return cache(work)
    pool = ThreadPoolExecutor(1, "embr-background", _mark_crowded, (2,))
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


def run_all(work: Callable[[Item], Result], items: Sequence[Item], on_step: OnStep) -> list[Result]:
    """``work`` of each item, on all cores. None is begun while ``on_step`` waits."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        results = []
        for item in items:
            on_step()
            results.append(work(item))
        return results
    futures: list[Future[Result]] = []
    running: set[Future[Result]] = set()
    with ThreadPoolExecutor(threads, "embr-network", _mark_crowded, (threads,)) as pool:
        for item in items:
            if len(running) == threads:
                running = wait(running, return_when=FIRST_COMPLETED).not_done
            on_step()
            futures.append(pool.submit(work, item))
            running.add(futures[-1])
    return [future.result() for future in futures]
