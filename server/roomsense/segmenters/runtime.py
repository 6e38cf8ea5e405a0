"""onnxruntime, set up for frames of ever-changing size."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import onnxruntime

from roomsense.support.arrays import Array
from roomsense.support.background import in_idle_time
from roomsense.support.errors import ModelError
from roomsense.support.pools import KEYFRAMES, POOLS, Work
from roomsense.support.threads import threads_now

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}


def check_provider(provider: str) -> None:
    installed = [
        n for n, full in PROVIDERS.items() if full in onnxruntime.get_available_providers()
    ]
    if provider not in installed:
        raise ModelError(
            f"the execution provider {provider!r} is not available: this build of onnxruntime has "
            + ", ".join(installed)
        )


class Graph:
    """An ONNX file, run on as many threads as are free."""

    def __init__(self, path: Path, provider: str = "cpu") -> None:
        # A session's thread count is fixed, so there is one for a lone frame and one for many.
        # Each holds a copy of the weights, so it is opened only if it is needed.
        self._session, self._can_spread = cache(partial(_open, path, provider)), provider == "cpu"
        self.inputs = {node.name: node for node in self._session(1).get_inputs()}
        self.outputs = {node.name: node for node in self._session(1).get_outputs()}

    def run(self, output: str, feeds: Mapping[str, Array]) -> Array:
        session = self._session(threads_now() if self._can_spread else 1)
        run, outputs = partial(session.run, [output], feeds), None
        if (work := POOLS.current_work) in KEYFRAMES:
            options = onnxruntime.RunOptions()
            abandon = partial(setattr, options, "terminate", True)
            outputs = in_idle_time(partial(run, options), abandon, work is Work.SPARE_KEYFRAMES)
        return (outputs or run())[0]


def _open(path: Path, provider: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    # onnxruntime would keep memory for each new input shape, and every frame has a new shape.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    # Threads may spin between operators, but must sleep once the frame is done.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(
            path, options, [PROVIDERS[provider]], enable_fallback=False
        )
    except Exception as error:  # onnxruntime's errors share no base class.
        raise ModelError(f"cannot load {path}: {error}") from error
    if PROVIDERS[provider] not in session.get_providers():
        raise ModelError(f"the execution provider {provider!r} is installed but failed to start")
    return session
