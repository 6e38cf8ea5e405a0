package roomsense.core

import okio.ByteString.Companion.decodeHex
import org.json.JSONArray
import org.json.JSONObject
import java.io.File
import java.util.concurrent.BlockingQueue
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.TimeUnit
import kotlin.math.cos
import kotlin.math.sin
import kotlin.test.assertIs
import kotlin.test.assertNotNull
import kotlin.test.assertTrue

val repository = File(System.getProperty("repository"))

// A fresh server compiles its kernels before it answers.
const val PATIENCE_SECONDS = 180L

fun <T : Any> BlockingQueue<T>.next(): T = assertNotNull(poll(PATIENCE_SECONDS, TimeUnit.SECONDS), "nothing came")

fun JSONObject.at(name: String): JSONObject = getJSONObject(name)

fun JSONObject.objects(name: String) = getJSONArray(name).map { it as JSONObject }

fun JSONObject.numbers(name: String) = (get(name) as JSONArray).map { (it as Number).toDouble() }

fun JSONObject.floats(name: String) = numbers(name).map(Double::toFloat).toFloatArray()

fun JSONObject.bytes(name: String) = at(name).getString("hex").decodeHex().toByteArray()

fun JSONObject.intrinsics() =
    Intrinsics(getInt("width"), getInt("height"), getDouble("fx"), getDouble("fy"), getDouble("cx"), getDouble("cy"))

fun JSONObject.camera() = Camera(intrinsics(), Pose(numbers("pose")))

fun Vector.toList() = listOf(x, y, z)

fun assertClose(expected: List<Double>, actual: List<Double>, tolerance: Double = 1e-4) = assertTrue(
    expected.size == actual.size && expected.zip(actual).all { (a, b) -> Math.abs(a - b) <= tolerance },
    "expected $expected, not $actual",
)

fun turned(yaw: Double, x: Double = 0.0, y: Double = 0.0, z: Double = 0.0) =
    Pose(listOf(cos(yaw), 0.0, sin(yaw), x, 0.0, 1.0, 0.0, y, -sin(yaw), 0.0, cos(yaw), z, 0.0, 0.0, 0.0, 1.0))

/** A wall 2 m ahead. */
fun wall(width: Int = 4, height: Int = 2, pose: Pose = Pose.IDENTITY) = Frame(
    Camera(Intrinsics(width, height, 4.0, 4.0, (width - 1) / 2.0, (height - 1) / 2.0), pose),
    ByteArray(2 * width * height) { (2000 shr 8 * (it % 2)).toByte() },
)

/** A client whose callbacks can be waited for. */
class Probe(server: Server, options: Options = Options(budgetMs = 0.0)) : AutoCloseable {
    val states = LinkedBlockingQueue<State>()
    val outcomes = LinkedBlockingQueue<Any>()
    val client = Client(
        server,
        options,
        object : Listener {
            override fun onAnswer(answer: Answer) = outcomes.put(answer)

            override fun onMissed(frame: Frame, failure: Failure) = outcomes.put(failure)

            override fun onState(state: State) = states.put(state)
        },
    )

    inline fun <reified T : State> await(): T = assertIs<T>(
        generateSequence {
            states.next()
        }.first { it is T || it is State.Refused || it is State.Streaming },
    )

    fun ready() = await<State.Streaming>().ready

    fun label(frame: Frame): Answer {
        assertTrue(client.send(frame))
        return outcomes.next().let { assertIs<Answer>(it, "$it") }
    }

    fun scene(): Scene = client.scene().get(PATIENCE_SECONDS, TimeUnit.SECONDS)

    override fun close() = client.close()
}
