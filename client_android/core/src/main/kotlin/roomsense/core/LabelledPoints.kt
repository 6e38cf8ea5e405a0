package roomsense.core

import kotlin.math.ceil
import kotlin.math.hypot
import kotlin.math.sqrt

/**
 * An answer as points in the room, on a grid of about [most] pixels. Drawn from the camera's present pose, they stay
 * on their surfaces however late the answer was.
 */
class LabelledPoints(answer: Answer, most: Int = 8000) {
    val points: List<Vector>
    val classes: List<LabelClass>

    init {
        val (width, height) = answer.frame.camera.intrinsics
        val step = ceil(sqrt(answer.frame.pixels.toDouble() / most)).toInt()
        points = ArrayList()
        classes = ArrayList()
        for (row in 0 until height step step) {
            for (column in 0 until width step step) {
                val label = answer.classes.getOrNull(answer.labels.labels[row * width + column].unsigned) ?: continue
                points.add(answer.frame.point(column, row) ?: continue)
                classes.add(label)
            }
        }
    }

    /** x, y, z, and red, green and blue from 0 to 1, for each point. */
    fun vertices(): FloatArray = FloatArray(6 * points.size).also { out ->
        points.forEachIndexed { index, point ->
            out[6 * index] = point.x.toFloat()
            out[6 * index + 1] = point.y.toFloat()
            out[6 * index + 2] = point.z.toFloat()
            for (part in 0..2) out[6 * index + 3 + part] = (classes[index].color shr 16 - 8 * part and 0xFF) / 255f
        }
    }

    /** The classes that have at least 1% of the points, the commonest first. */
    fun legend(): List<LabelClass> = classes.groupingBy { it }.eachCount().entries
        .filter { 100 * it.value >= classes.size }.sortedByDescending { it.value }.map { it.key }

    /**
     * The class of the point drawn nearest to a tap, if one is within [reach]. All but [clipFromRoom], the
     * column-major matrix that the points are drawn with, are in the view's pixels from its top left.
     */
    fun pick(clipFromRoom: FloatArray, width: Int, height: Int, x: Float, y: Float, reach: Float): LabelClass? {
        fun Vector.clip(row: Int): Double =
            clipFromRoom[row] * this.x + clipFromRoom[4 + row] * this.y + clipFromRoom[8 + row] * z +
                clipFromRoom[12 + row]

        fun Vector.distance(): Double {
            val w = clip(3)
            if (w <= 0) return Double.POSITIVE_INFINITY
            return hypot((1 + clip(0) / w) * width / 2 - x, (1 - clip(1) / w) * height / 2 - y)
        }
        val nearest = points.indices.minByOrNull { points[it].distance() } ?: return null
        return classes[nearest].takeIf { points[nearest].distance() <= reach }
    }
}
