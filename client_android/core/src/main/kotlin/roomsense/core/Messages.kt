package roomsense.core

/** What `hello` asks for; null leaves the choice to the server. A named [room] needs a [space]. */
data class Options(
    val model: String? = null,
    val labels: String? = null,
    val budgetMs: Double? = null,
    val fuse: Boolean? = null,
    val room: String? = null,
    val space: String? = null,
    val compress: Boolean = true,
    val confidence: Boolean? = null,
)

/** [color] is 0xRRGGBB. */
data class LabelClass(val name: String, val color: Int)

/** What the server sends. docs/protocol.md explains the fields. */
sealed interface Message

data class Ready(
    val protocol: Int,
    val session: String,
    val model: String,
    val classes: List<LabelClass>,
    val budgetMs: Double,
    val window: Int,
    val messageBytes: Long,
    val resumed: Boolean,
    val room: String?,
    val epoch: Long,
    val notice: String?,
    val compression: String? = null,
    val asksForImages: Boolean = false,
) : Message

/** [labels] and [confidence] have an unsigned byte for each pixel. The second is empty if it was not asked for. */
class Labels(
    val id: Long,
    val labels: ByteArray,
    val confidence: ByteArray,
    val kept: Int,
    val source: String,
    val epoch: Long,
    val timing: Map<String, Double>,
    val overBudget: Boolean,
    val window: Int? = null,
    val wantsImage: Boolean = false,
    val keyframeLagMs: Double = 0.0,
) : Message

/** A frame or a connection that came to nothing. A dropped frame has its `reason` as the [code]. */
data class Failure(val code: String, val message: String, val id: Long? = null) : Message

data class Scene(val epoch: Long, val surfaces: List<Surface>, val objects: List<SceneObject>) : Message

data class Surface(
    val id: Long,
    val kind: String,
    val normal: Vector,
    val polygon: List<Vector>,
    val area: Double,
    val objectId: Long?,
)

data class SceneObject(
    val id: Long,
    val label: Int,
    val confidence: Double,
    val center: Vector,
    val size: Vector,
    val yaw: Double,
)

internal data object ResetDone : Message
