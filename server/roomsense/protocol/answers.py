"""The `labels` message: made from a result by the server, and unpacked by a client."""

from roomsense.frames.compression import (
    COMPRESSIONS,
    compress,
    decompress,
    differences,
    from_differences,
)
from roomsense.frames.packed import MAX_FRAME_POINTS
from roomsense.frames.result import Result
from roomsense.protocol.pacing import ImageRequests, Window
from roomsense.protocol.replies import Labels
from roomsense.protocol.requests import FrameRequest, Hello


class Answers:
    """For one connection, in the form that its `hello` asked for."""

    def __init__(self, hello: Hello) -> None:
        known = (ours for asked in hello.compression for ours in COMPRESSIONS if ours == asked)
        self.compression = next(known, None)
        self._with_confidence = hello.confidence
        self.window, self._images = Window(), ImageRequests()

    def labels(self, request: FrameRequest, result: Result) -> Labels:
        answer = Labels(
            type="labels",
            id=request.id,
            labels=result.labels.tobytes(),
            confidence=result.confidence.tobytes(),
            kept=result.kept,
            source=result.source,
            epoch=result.epoch,
            epoch_reason=result.epoch_reason,
            located=result.located,
            search=result.search,
            keyframes=result.keyframes,
            timing=result.timing,
            over_budget=result.over_budget,
        )
        if not self._with_confidence:
            del answer["confidence"]
        if method := self.compression:
            answer["compression"], answer["labels"] = method, compress(answer["labels"], method)
            if self._with_confidence:
                answer["confidence"] = compress(differences(result.confidence), method)
        work_ms = result.timing["total"] - result.timing["queue"]
        window = self.window.for_answer(request.id, work_ms, request.last_answer)
        if request.last_answer is not None:
            answer["window"] = window
        if self._images.for_answer("image" in request.fields, result.wants_image):
            answer["wants_image"] = True
        if result.keyframe_lag_ms:
            answer["keyframe_lag_ms"] = result.keyframe_lag_ms
        return answer


def unpack_arrays(answer: Labels) -> None:
    """Make it the answer that a client gets if it asks for no compression."""
    if method := answer.pop("compression", None):
        answer["labels"] = decompress("labels", answer["labels"], method, MAX_FRAME_POINTS)
        if packed := answer.get("confidence"):
            steps = decompress("confidence", packed, method, len(answer["labels"]))
            answer["confidence"] = from_differences(steps)
