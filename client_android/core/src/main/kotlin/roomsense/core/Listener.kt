package roomsense.core

sealed interface State {
    data object Connecting : State

    data class Streaming(val ready: Ready) : State

    /** The connection is lost or the server is full. The client keeps trying, and resumes its session. */
    data class Retrying(val failure: Failure) : State

    /** The server hung up for lack of frames. The next frame reconnects. */
    data object Idle : State

    /** Final, as with a wrong token, certificate or option. */
    data class Refused(val failure: Failure) : State

    data object Closed : State
}

/** The labels of a [frame], which index [classes]. */
class Answer(val frame: Frame, val labels: Labels, val classes: List<LabelClass>, val roundTripMs: Double)

/** Called in order, on one thread of the client's. Each frame that was sent gets [onAnswer] or [onMissed]. */
fun interface Listener {
    fun onAnswer(answer: Answer)

    fun onMissed(frame: Frame, failure: Failure) {}

    fun onState(state: State) {}
}

class RoomsenseException(val failure: Failure) : Exception(failure.message)
