package roomsense.core

import kotlin.math.ceil

/** Milliseconds. The budget is for the server's share of the round trip; [overBudget] runs from 0 to 1. */
data class Latency(val roundTrip: Double, val roundTrip95: Double, val server: Double, val overBudget: Double)

/** Medians and the 95th percentile of the latest [size] answers. Use one thread. */
class LatencyWindow(private val size: Int = 60) {
    private class Sample(val roundTrip: Double, val server: Double, val overBudget: Boolean)

    private val samples = ArrayDeque<Sample>()

    fun add(answer: Answer): Latency {
        samples.addLast(Sample(answer.roundTripMs, answer.labels.timing["total"] ?: 0.0, answer.labels.overBudget))
        if (samples.size > size) samples.removeFirst()
        return Latency(
            roundTrip = percentile(50) { it.roundTrip },
            roundTrip95 = percentile(95) { it.roundTrip },
            server = percentile(50) { it.server },
            overBudget = samples.count { it.overBudget }.toDouble() / samples.size,
        )
    }

    private fun percentile(percent: Int, value: (Sample) -> Double): Double =
        samples.map(value).sorted()[ceil(percent * samples.size / 100.0).toInt() - 1]
}
