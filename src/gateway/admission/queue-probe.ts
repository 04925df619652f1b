/** One payment: how many were in flight when it was sent, and its latency once it has a response. */
export interface LatencySample {
  readonly inFlightCount: number
  latencyMs: number | undefined
}

/** Samples in each of the two groups that a probe compares. */
export const probeSampleCount = 16
const probeLoadFactor = 0.7
/** A smaller reduction in load cannot be measured through latency jitter. */
const maxMeasurableLoadRatio = 0.85
/** Latency falls by our share of the host's queue, which other nodes also fill. A smaller share is not detected. */
const minQueueShare = 1 / 8

export type ProbeResult = 'queue' | 'noQueue' | 'inconclusive'

/**
 * Lowers the number of payments in flight, and compares latency before and after. The wait in a queue is proportional
 * to its length; any other latency is independent of the load. A host with a queue stays busy throughout.
 */
export class QueueProbe {
  readonly initialCount: number
  readonly inFlightLimit: number
  readonly #expiresAtMs: number
  readonly #before: readonly LatencySample[]
  readonly #after: LatencySample[] = []

  constructor(before: readonly LatencySample[], initialCount: number, expiresAtMs: number) {
    this.initialCount = initialCount
    this.inFlightLimit = Math.ceil(initialCount * probeLoadFactor)
    this.#before = before
    this.#expiresAtMs = expiresAtMs
  }

  addSample(sample: LatencySample): void {
    if (sample.inFlightCount <= this.inFlightLimit && this.#after.length < probeSampleCount)
      this.#after.push(sample)
  }

  /** Undefined while responses are outstanding and the probe has not expired. */
  getResult(nowMs: number): ProbeResult | undefined {
    const isComplete = this.#after.length === probeSampleCount && this.#after.every(hasResponse)
    if (!isComplete && nowMs < this.#expiresAtMs) return undefined
    const [before, after] = [computeMeans(this.#before), computeMeans(this.#after)]
    if (!before || !after) return 'inconclusive'
    const loadRatio = after.inFlightCount / before.inFlightCount
    if (loadRatio > maxMeasurableLoadRatio) return 'inconclusive'
    return 1 - after.latencyMs / before.latencyMs > (1 - loadRatio) * minQueueShare ? 'queue' : 'noQueue'
  }
}

const hasResponse = ({ latencyMs }: LatencySample): boolean => latencyMs !== undefined

function computeMeans(
  samples: readonly LatencySample[],
): { inFlightCount: number; latencyMs: number } | undefined {
  const completed = samples.filter(hasResponse)
  if (completed.length < probeSampleCount / 4) return undefined
  const computeMean = (key: keyof LatencySample): number =>
    completed.reduce((sum, sample) => sum + (sample[key] ?? 0), 0) / completed.length
  return { inFlightCount: computeMean('inFlightCount'), latencyMs: computeMean('latencyMs') }
}
