package roomsense.core

import org.msgpack.core.MessagePack
import org.msgpack.core.MessagePacker
import org.msgpack.value.Value

/** Protocol 1: messages to bytes and back. No I/O. */
internal object Wire {
    const val VERSION = 1

    fun hello(options: Options, token: String?, resume: String?): ByteArray = message(
        "hello",
        "token" to token,
        "model" to options.model,
        "labels" to options.labels,
        "budget_ms" to options.budgetMs,
        "fuse" to options.fuse,
        "space" to options.space,
        "resume" to resume,
        "compression" to listOf(Compression.NAME).takeIf { options.compress },
        "confidence" to options.confidence,
    )

    /** A frame's arrays as they are sent. Compressing them takes a few milliseconds. */
    class Arrays(frame: Frame, val isCompressed: Boolean) {
        val depth = when {
            isCompressed -> Compression.deflate(Compression.depthResiduals(frame.depth, frame.camera.intrinsics.width))
            else -> frame.depth
        }
        val confidence = if (isCompressed) frame.confidence?.let(Compression::deflate) else frame.confidence
    }

    /** [lastAnswer] is the id and the round trip in milliseconds of the latest labelled frame. */
    fun frame(id: Long, frame: Frame, arrays: Arrays, lastAnswer: Pair<Long, Double>?): ByteArray = message(
        "frame",
        "id" to id,
        "time" to frame.time,
        "camera" to fields(frame.camera),
        "depth" to arrays.depth,
        "confidence" to arrays.confidence,
        "compression" to Compression.NAME.takeIf { arrays.isCompressed },
        "last_answer" to lastAnswer?.let { (answered, ms) -> mapOf("id" to answered, "round_trip_ms" to ms) },
        "image" to frame.image,
        "image_camera" to frame.imageCamera?.let(::fields),
    )

    fun message(type: String, vararg fields: Pair<String, Any?>): ByteArray =
        MessagePack.newDefaultBufferPacker().use { packer ->
            packer.write(mapOf("type" to type, *fields).filterValues { it != null })
            packer.toByteArray()
        }

    /** Null for a type that this client does not know. */
    fun read(bytes: ByteArray): Message? = with(Fields(MessagePack.newDefaultUnpacker(bytes).unpackValue())) {
        when (this["type"].text) {
            "ready" -> ready()
            "labels" -> labels()
            "dropped" -> Failure(this["reason"].text, "the server dropped the frame", this["id"].long)
            "error" -> Failure(this["code"].text, this["message"].text, optional("id")?.long)
            "scene" -> Scene(this["epoch"].long, each("surfaces") { surface() }, each("objects") { sceneObject() })
            "reset" -> ResetDone
            else -> null
        }
    }

    private fun fields(camera: Camera): Map<String, Any> = with(camera.intrinsics) {
        val size = mapOf("width" to width.toLong(), "height" to height.toLong())
        size + mapOf("fx" to fx, "fy" to fy, "cx" to cx, "cy" to cy, "pose" to camera.pose.rows)
    }

    private fun MessagePacker.write(value: Any?) {
        when (value) {
            is String -> packString(value)

            is Long -> packLong(value)

            is Double -> packDouble(value)

            is Boolean -> packBoolean(value)

            is ByteArray -> packBinaryHeader(value.size).addPayload(value)

            is List<*> -> packArrayHeader(value.size).also { value.forEach { write(it) } }

            is Map<*, *> -> {
                packMapHeader(value.size)
                value.flatMap { it.toPair().toList() }.forEach { write(it) }
            }

            else -> error("$value has no form on the wire")
        }
    }

    private fun Fields.ready() = Ready(
        protocol = this["protocol"].int,
        session = this["session"].text,
        model = this["model"].text,
        classes = each("classes") {
            LabelClass(this["name"].text, this["color"].list.fold(0) { rgb, part -> 256 * rgb + part.int })
        },
        budgetMs = this["budget_ms"].double,
        window = this["window"].int,
        messageBytes = Fields(this["limits"])["message_bytes"].long,
        resumed = optional("resumed")?.boolean ?: false,
        room = optional("room")?.text,
        epoch = optional("epoch")?.long ?: 0,
        notice = optional("notice")?.text,
        compression = optional("compression")?.text,
        asksForImages = optional("asks_for_images")?.boolean ?: false,
    )

    private fun Fields.labels() = Labels(
        id = this["id"].long,
        labels = this["labels"].bytes.let { if (isCompressed) Compression.inflate(it) else it },
        confidence = optional("confidence")?.bytes?.let {
            if (isCompressed) Compression.fromDifferences(Compression.inflate(it)) else it
        } ?: ByteArray(0),
        kept = this["kept"].int,
        source = this["source"].text,
        epoch = this["epoch"].long,
        timing = Fields(this["timing"]).all.mapValues { it.value.double },
        overBudget = this["over_budget"].boolean,
        window = optional("window")?.int,
        wantsImage = optional("wants_image")?.boolean ?: false,
        keyframeLagMs = optional("keyframe_lag_ms")?.double ?: 0.0,
    )

    private val Fields.isCompressed get() = optional("compression") != null

    private fun Fields.surface() = Surface(
        id = this["id"].long,
        kind = this["kind"].text,
        normal = this["normal"].vector,
        polygon = this["polygon"].list.map { it.vector },
        area = this["area"].double,
        objectId = optional("object")?.long,
    )

    private fun Fields.sceneObject() = SceneObject(
        id = this["id"].long,
        label = this["label"].int,
        confidence = this["confidence"].double,
        center = this["center"].vector,
        size = this["size"].vector,
        yaw = this["yaw"].double,
    )
}

private class Fields(map: Value) {
    val all: Map<String, Value> = map.asMapValue().map().mapKeys { it.key.text }

    operator fun get(name: String): Value = requireNotNull(optional(name)) { "it has no $name" }

    fun optional(name: String): Value? = all[name]?.takeUnless { it.isNilValue }

    fun <T> each(name: String, read: Fields.() -> T): List<T> = this[name].list.map { Fields(it).read() }
}

private val Value.text: String get() = asStringValue().asString()
private val Value.bytes: ByteArray get() = asBinaryValue().asByteArray()
private val Value.int: Int get() = asIntegerValue().asInt()
private val Value.long: Long get() = asIntegerValue().asLong()
private val Value.double: Double get() = asNumberValue().toDouble()
private val Value.boolean: Boolean get() = asBooleanValue().boolean
private val Value.list: List<Value> get() = asArrayValue().list()
private val Value.vector: Vector get() = list.let { (x, y, z) -> Vector(x.double, y.double, z.double) }
