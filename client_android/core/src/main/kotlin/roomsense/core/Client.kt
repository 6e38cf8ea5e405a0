package roomsense.core

import java.util.concurrent.CompletableFuture
import java.util.concurrent.ScheduledThreadPoolExecutor
import java.util.concurrent.ThreadPoolExecutor
import java.util.concurrent.TimeUnit
import kotlin.math.min
import kotlin.random.Random

/** A session with a server, which outlives its connections. Any thread may call it, and nothing blocks. */
class Client(private val server: Server, private var options: Options, private val listener: Listener) :
    AutoCloseable {
    private class Sent(val frame: Frame, val nanos: Long, var isStale: Boolean = false)

    private val transport = server.transport()

    // Answers free their place on this thread, so a slow listener slows the frames instead of piling them up.
    private val events = ScheduledThreadPoolExecutor(1, ThreadPoolExecutor.DiscardPolicy())
    private val unanswered = LinkedHashMap<Long, Sent>()
    private val scenes = ArrayDeque<CompletableFuture<Scene>>()
    private var connection: Connection? = null
    private var session: String? = null
    private var nextId = 0L
    private var unconfirmedResets = 0
    private var pauseMs = FIRST_PAUSE_MS
    private var window = 0
    private var lastAnswer: Pair<Long, Double>? = null

    @Volatile var state: State = State.Connecting
        private set

    private val ready: Ready? get() = (state as? State.Streaming)?.ready

    init {
        synchronized(this) { enter(State.Connecting) }
    }

    /** Whether a frame is worth preparing now. */
    @get:Synchronized
    val wantsFrame: Boolean get() = state == State.Idle || (ready != null && unanswered.size < window)

    /** Whether the next frame should have an image. The server has no use for others. */
    @Volatile var wantsImage: Boolean = true
        private set

    /** False if the frame was not sent, because the window is full or there is no connection. Send a newer one. */
    fun send(frame: Frame): Boolean = send(frame, Wire.Arrays(frame, ready?.compression != null))

    @Synchronized
    private fun send(frame: Frame, arrays: Wire.Arrays): Boolean {
        if (state == State.Idle) enter(State.Connecting)
        val limit = min(ready?.messageBytes ?: return false, Connection.QUEUE_BYTES)
        if (!wantsFrame) return false
        val sent = Sent(frame, System.nanoTime())
        val message = Wire.frame(nextId, frame, arrays, lastAnswer)
        require(message.size <= limit) { "the frame has ${message.size} bytes; the limit is $limit" }
        if (connection?.send(message) != true) return false
        unanswered[nextId++] = sent
        if (frame.image != null && ready?.asksForImages == true) wantsImage = false
        return true
    }

    /** The room's surfaces and objects. Fails with a [RoomsenseException] without a connection. */
    @Synchronized
    fun scene(): CompletableFuture<Scene> = CompletableFuture<Scene>().also {
        if (state == State.Idle) enter(State.Connecting)
        if (state == State.Connecting || (ready != null && connection?.send(Wire.message("scene")) == true)) {
            scenes.addLast(it)
        } else {
            it.completeExceptionally(RoomsenseException(DISCONNECTED))
        }
    }

    /** Say that the coordinates have changed. This leaves a named room, and holds even if the connection is down. */
    @Synchronized
    fun reset() {
        options = options.copy(room = null)
        unanswered.values.forEach { it.isStale = true }
        unconfirmedResets++
        if (ready != null && connection?.send(Wire.message("reset")) != true) end(State.Retrying(DISCONNECTED))
    }

    @Synchronized
    override fun close() {
        if (state == State.Closed) return
        end(State.Closed)
        events.shutdown()
        transport.dispatcher.executorService.shutdown()
    }

    private fun enter(next: State) {
        state = next
        later { listener.onState(next) }
        if (next == State.Connecting) connect()
    }

    private fun connect() {
        connection = Connection(
            transport,
            server.url(options.room),
            onMessage = { from, message -> System.nanoTime().let { whileCurrent(from) { receive(message, it) } } },
            onEnd = { from, next -> whileCurrent(from) { end(next) } },
        ).apply { send(Wire.hello(options, server.token, session)) }
    }

    private fun receive(message: Message, nanos: Long) {
        when (message) {
            is Ready -> begin(message)

            is Labels -> answer(message, nanos)

            is Scene -> scenes.removeFirstOrNull()?.let { later { it.complete(message) } }

            is ResetDone -> unconfirmedResets--

            is Failure -> if (message.id != null) {
                unanswered.remove(message.id)?.let { miss(it, message) }
            } else if (ready != null) {
                scenes.removeFirstOrNull()?.let { fail(it, message) }
            }
        }
    }

    private fun begin(ready: Ready) {
        session = ready.session
        window = ready.window
        lastAnswer = null
        wantsImage = true
        pauseMs = FIRST_PAUSE_MS
        unconfirmedResets = min(unconfirmedResets, 1)
        if (unconfirmedResets > 0) connection?.send(Wire.message("reset"))
        repeat(scenes.size) { connection?.send(Wire.message("scene")) }
        enter(State.Streaming(ready))
    }

    private fun answer(labels: Labels, nanos: Long) {
        val classes = ready?.classes ?: return
        val sent = unanswered.remove(labels.id) ?: return
        val roundTripMs = (nanos - sent.nanos) / 1e6
        lastAnswer = labels.id to roundTripMs
        window = labels.window ?: window
        if (labels.wantsImage) wantsImage = true
        when {
            sent.isStale -> miss(sent, Failure("reset", "the frame is in the coordinates from before a reset"))

            labels.labels.size != sent.frame.pixels -> miss(
                sent,
                Failure("bad_answer", "labels has another size", labels.id),
            )

            else -> later { listener.onAnswer(Answer(sent.frame, labels, classes, roundTripMs)) }
        }
    }

    private fun end(next: State) {
        connection?.close()
        connection = null
        unanswered.values.forEach { miss(it, DISCONNECTED) }
        unanswered.clear()
        while (scenes.isNotEmpty()) fail(scenes.removeFirst(), (next as? State.Refused)?.failure ?: DISCONNECTED)
        enter(next)
        if (next is State.Retrying) {
            // At random, so that one server's phones do not all come back in step.
            events.schedule(::retry, Random.nextLong(pauseMs / 2, pauseMs), TimeUnit.MILLISECONDS)
            pauseMs = min(2 * pauseMs, LONGEST_PAUSE_MS)
        }
    }

    @Synchronized
    private fun retry() {
        if (state is State.Retrying) connect()
    }

    private fun miss(sent: Sent, failure: Failure) = later { listener.onMissed(sent.frame, failure) }

    private fun fail(scene: CompletableFuture<Scene>, failure: Failure) =
        later { scene.completeExceptionally(RoomsenseException(failure)) }

    private fun whileCurrent(from: Connection, act: () -> Unit) =
        later { synchronized(this) { if (from === connection) act() } }

    private fun later(act: () -> Unit) = events.execute {
        try {
            act()
        } catch (error: Throwable) {
            // The executor would keep it to itself.
            Thread.currentThread().let { it.uncaughtExceptionHandler?.uncaughtException(it, error) }
        }
    }

    private companion object {
        const val FIRST_PAUSE_MS = 200L
        const val LONGEST_PAUSE_MS = 3000L
        val DISCONNECTED = Failure("disconnected", "there is no connection to the server")
    }
}
