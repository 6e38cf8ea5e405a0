package roomsense.app

import android.app.Activity
import android.graphics.Color
import android.os.SystemClock
import android.text.SpannableStringBuilder
import android.text.Spanned
import android.text.style.ForegroundColorSpan
import android.view.View
import android.widget.Button
import android.widget.FrameLayout
import android.widget.LinearLayout
import android.widget.TextView
import roomsense.core.LabelClass
import roomsense.core.Latency

/** Text and buttons over the camera's view. The `show` methods may be called from any thread. */
class Overlay(private val activity: Activity, surface: View) {
    private val column = LinearLayout(activity).apply {
        orientation = LinearLayout.VERTICAL
        fitsSystemWindows = true
    }
    private val server = line()
    private val camera = line()
    private val timing = line()

    init {
        column.addView(View(activity), LinearLayout.LayoutParams(0, 0, 1f))
    }

    private val name = line(size = 28f)
    private val legend = line()
    private val buttons = LinearLayout(activity).also(column::addView)
    private val hideName = Runnable { show(name, null) }

    @Volatile private var answerShownAt = 0L

    val root: View = FrameLayout(activity).apply {
        addView(surface)
        addView(column)
    }

    fun addButton(title: String, onClick: (Button) -> Unit) {
        val button = Button(activity).apply { text = title }
        button.setOnClickListener { onClick(button) }
        buttons.addView(button, LinearLayout.LayoutParams(0, LinearLayout.LayoutParams.WRAP_CONTENT, 1f))
    }

    fun showServer(text: String?) = show(server, text)

    fun showCamera(text: String?) = show(camera, text)

    fun showName(label: LabelClass?) {
        show(name, label?.let { swatches(listOf(it)) } ?: "No label there")
        name.removeCallbacks(hideName)
        name.postDelayed(hideName, 2000)
    }

    fun showAnswer(classes: List<LabelClass>, latency: Latency, budgetMs: Double) {
        val now = SystemClock.uptimeMillis()
        if (now - answerShownAt < 500) return // Any faster could not be read.
        answerShownAt = now
        show(legend, swatches(classes))
        val inBudget = "Server %.0f ms of %.0f (%.0f%% over)".format(latency.server, budgetMs, 100 * latency.overBudget)
        val roundTrip = "\nRound trip %.0f ms, 95%% within %.0f".format(latency.roundTrip, latency.roundTrip95)
        val color = if (latency.overBudget > 0.05) Color.YELLOW else Color.GREEN
        show(timing, SpannableStringBuilder().append(inBudget, color).append(roundTrip))
    }

    private fun swatches(classes: List<LabelClass>): CharSequence = SpannableStringBuilder().apply {
        for (each in classes) append("●", Color.BLACK or each.color).append("\u00a0${each.name}   ")
    }

    private fun SpannableStringBuilder.append(text: String, color: Int): SpannableStringBuilder =
        append(text, ForegroundColorSpan(color), Spanned.SPAN_EXCLUSIVE_EXCLUSIVE)

    private fun show(view: TextView, text: CharSequence?) = activity.runOnUiThread {
        view.visibility = if (text.isNullOrEmpty()) View.GONE else View.VISIBLE
        if (text !is String || text != view.text.toString()) view.text = text
    }

    private fun line(size: Float = 15f): TextView = TextView(activity).apply {
        val padding = (6 * resources.displayMetrics.density).toInt()
        setPadding(2 * padding, padding, 2 * padding, padding)
        setBackgroundColor(Color.argb(150, 0, 0, 0))
        setTextColor(Color.WHITE)
        textSize = size
        visibility = View.GONE
        column.addView(this)
    }
}
