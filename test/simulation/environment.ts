import { createHash } from 'node:crypto'
import type { Clock } from '../../src/runtime/clock.ts'
import { faultRates } from './faults.ts'
import { HostVariant } from './host-variants.ts'
import { SeededRandom } from './seeded-random.ts'
import { Timeline } from './timeline.ts'

export interface RunOptions {
  seed: number
  operations: number
  /** Replaces the seed's faults with one crash at this 1-based crash point. 0 disables all faults. */
  crashAt?: number
  onTrace?(line: string): void
}

/** An ordinary day, a midnight, and a new year. */
const startTimesMs = [
  Date.UTC(2026, 9, 20, 18),
  Date.UTC(2028, 1, 29, 23, 59, 40),
  Date.UTC(2029, 11, 31, 23, 59, 40),
]

/** The state that one run shares: simulated time, the random generator, counters and the trace. */
export class SimulationEnvironment {
  readonly timeline = new Timeline()
  readonly rng: SeededRandom
  readonly host: HostVariant
  /** True if the issuers have `confirm: statement`. */
  readonly usesStatements: boolean
  /** Hosts everything other than the gateways. Never terminates. */
  readonly externalProcess: ProcessInstance
  readonly faults = new Map<string, number>()
  readonly outcomes = new Map<string, number>()
  readonly violations: string[] = []
  areFaultsEnabled = false
  crashPointCount = 0
  /** The time of the last gateway crash or store failure. Either may lose a response just received. */
  lastFailureAtMs = -1
  storeFailedAtMs = -1
  steppedForwardMs = 0
  /** The wall-clock times that each forward step skipped. */
  readonly forwardSteps: { fromMs: number; toMs: number }[] = []
  readonly #options: RunOptions
  readonly #rates = new Map<string, number>()
  readonly #digest = createHash('sha256')
  #wallOffsetMs: number

  constructor(options: RunOptions) {
    const rng = new SeededRandom(options.seed)
    this.#options = options
    this.rng = rng
    this.host = new HostVariant(options.seed, rng)
    this.usesStatements = [13, 14].includes(options.seed % 16)
    this.#wallOffsetMs = rng.pickItem(startTimesMs)
    this.externalProcess = new ProcessInstance(this)
    // Each run has its own fault mix: if all were always enabled, disruptive faults would mask subtle ones.
    const intensity = rng.pickItem([0.3, 1, 1, 2])
    for (const [fault, rate] of Object.entries(faultRates)) {
      const factor = rng.pickItem([0, 0, 0.3, 1, 1, 3]) * intensity
      this.#rates.set(fault, options.crashAt === undefined ? Math.min(0.6, rate * factor) : 0)
    }
    // A statement's period assumes that time does not repeat.
    if (this.usesStatements) this.#rates.set('clock stepped back', 0).set('clock set back a month', 0)
  }

  wallMs = () => this.timeline.nowMs + this.#wallOffsetMs

  /** The upper bound of the elapsed time that a gateway can observe, including forward clock steps. */
  get maxApparentMs() {
    return this.timeline.nowMs + this.steppedForwardMs
  }

  stepClock(byMs: number) {
    if (byMs > 0) this.forwardSteps.push({ fromMs: this.wallMs(), toMs: this.wallMs() + byMs })
    this.#wallOffsetMs += byMs
    this.steppedForwardMs += Math.max(0, byMs)
  }

  /** Decides at random whether to inject `fault` now, and records the injection. */
  shouldInject(fault: string) {
    return this.areFaultsEnabled && this.rng.nextBoolean(this.#rates.get(fault)) && this.#recordFault(fault)
  }

  shouldCrash(fault: string) {
    if (!this.areFaultsEnabled) return false
    return ++this.crashPointCount === this.#options.crashAt
      ? this.#recordFault(fault)
      : this.shouldInject(fault)
  }

  countOutcome(outcome: string) {
    this.outcomes.set(outcome, (this.outcomes.get(outcome) ?? 0) + 1)
  }

  reportViolation(rule: string, detail: string) {
    this.violations.push(`${rule}: ${detail}`)
    this.writeTrace(`VIOLATION ${rule}: ${detail}`)
  }

  writeTrace(text: string) {
    const line = `${this.timeline.nowMs} ${text}`
    this.#digest.update(line)
    this.#options.onTrace?.(line)
  }

  getDigest() {
    return this.#digest.digest('hex').slice(0, 16)
  }

  #recordFault(fault: string) {
    this.faults.set(fault, (this.faults.get(fault) ?? 0) + 1)
    this.writeTrace(`fault: ${fault}`)
    return true
  }
}

/** One process lifetime. After termination, its timers never fire and its writes are discarded. */
export class ProcessInstance implements Clock {
  isTerminated = false
  frozenUntilMs = 0
  readonly terminationListeners = new Set<() => void>()
  readonly #environment: SimulationEnvironment
  readonly #startedAtMs: number

  constructor(environment: SimulationEnvironment) {
    this.#environment = environment
    this.#startedAtMs = environment.timeline.nowMs
  }

  nowMs = () => this.#environment.wallMs()
  monotonicMs = () => this.#environment.timeline.nowMs - this.#startedAtMs
  random = () => this.#environment.rng.nextFloat()
  setImmediate = (run: () => void) => void this.setTimeout(0, run)
  sleep = (delayMs: number) => new Promise<void>((resolve) => this.setTimeout(delayMs, resolve))

  setTimeout = (delayMs: number, run: () => void) => {
    const { timeline } = this.#environment
    const fire = () => {
      if (this.isTerminated) return
      if (this.frozenUntilMs <= timeline.nowMs) run()
      else timer = timeline.setTimeout(this.frozenUntilMs - timeline.nowMs, fire)
    }
    let timer = timeline.setTimeout(delayMs, fire)
    return { cancel: () => timer.cancel() }
  }

  /** May terminate the process at `point`. Returns whether the process is still running. */
  passCrashPoint(point: string) {
    if (
      !this.isTerminated &&
      this !== this.#environment.externalProcess &&
      this.#environment.shouldCrash(point)
    )
      this.terminate()
    return !this.isTerminated
  }

  terminate() {
    if (this.isTerminated) return
    this.isTerminated = true
    this.#environment.lastFailureAtMs = this.#environment.timeline.nowMs
    for (const listener of this.terminationListeners) listener()
  }
}
