/** A range of wall-clock time that a forward step may have skipped. */
export interface ClockStep {
  readonly fromMs: number
  readonly toMs: number
}

/** The wall-clock time at which `durationMs` has elapsed since `startMs`. `steps` are sorted, and do not overlap. */
export function addElapsedMs(startMs: number, durationMs: number, steps: readonly ClockStep[]): number {
  let endMs = startMs + durationMs
  for (const { fromMs, toMs } of steps) {
    if (fromMs < endMs && toMs > startMs && durationMs > 0) endMs += toMs - Math.max(fromMs, startMs)
  }
  return endMs
}

/** Sorts `steps` and joins those that overlap. What lies after `nowMs` was undone by a backward step, and is removed. */
export function mergeClockSteps(steps: readonly ClockStep[], nowMs: number): ClockStep[] {
  const merged: ClockStep[] = []
  for (const { fromMs, toMs } of steps.toSorted((a, b) => a.fromMs - b.fromMs)) {
    if (fromMs >= nowMs) break
    const previous = fromMs <= (merged.at(-1)?.toMs ?? -Infinity) ? merged.pop() : undefined
    merged.push({
      fromMs: previous?.fromMs ?? fromMs,
      toMs: Math.min(nowMs, Math.max(toMs, previous?.toMs ?? toMs)),
    })
  }
  return merged
}
