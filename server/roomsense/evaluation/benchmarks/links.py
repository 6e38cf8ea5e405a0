"""One phone at 30 Hz over emulated links."""

from collections.abc import Iterator, Sequence

from roomsense.client.encoded import EncodedFrames
from roomsense.client.link import Link
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.report import summarise
from roomsense.evaluation.benchmarks.phones import FPS, best_model
from roomsense.evaluation.benchmarks.rows import Row
from roomsense.formats.recording import TimedFrame
from roomsense.frames.compression import Compression

USUAL_LINKS = Link(20, 30), Link(20, 100), Link(5, 30), Link(2, 30)


def over_links(name: str, frames: Sequence[TimedFrame], links: Sequence[Link]) -> Iterator[Row]:
    """The first link is also tried with the other choices that a client has."""
    cases: list[tuple[Link, Compression | None, bool]] = [(each, "zstd", True) for each in links]
    cases[1:1] = [(links[0], "deflate", True), (links[0], "deflate", False), (links[0], None, True)]
    with local_server("--model", best_model()) as server:
        for link, method, with_confidence in cases:
            hello = {"compression": [method] if method else [], "confidence": with_confidence}
            encoded = EncodedFrames.encode(frames, method)
            report = summarise(replay(encoded, server.url, hello, fps=FPS, link=link))
            details = {
                "p95 ms": round(report["round_trip_ms"]["p95"]),
                "frames/s": round(report["answered_fps"], 1),
                "kB up": round(report["bytes_up_a_frame"] / 1000, 1),
                "kB down": round(report["bytes_down_a_frame"] / 1000, 1),
                "keyframes/s": report["keyframes_per_second"][0],
            }
            choice = (method or "uncompressed") + ", no confidence" * (not with_confidence)
            yield Row(name, f"{link}; {choice}", report["round_trip_ms"]["p50"], details=details)
