import { fork } from 'node:child_process'
import { once } from 'node:events'
import { webhookEventTypes } from '../../src/domain/webhook-events.ts'
import type { RunOptions } from './environment.ts'
import { faultRates } from './faults.ts'
import { requiredFlows } from './flows.ts'
import { simulate } from './run.ts'
import { sheddingOutcomes } from './shedding.ts'

const paymentKinds = ['COMPRA', 'PREAUTORIZACION', 'CAPTURA', 'DEVOLUCION']

/** A suite in which one of these never occurred has not tested the guarantees. */
const requiredOutcomes = [
  ...['json', 'iso', 'socket'].flatMap((channel) =>
    paymentKinds.map((kind) => `${channel} ${kind} APROBADA`),
  ),
  ...['json', 'iso'].flatMap((channel) =>
    [...paymentKinds, 'REVERSO'].map((kind) => `${channel} ${kind} INDETERMINADA`),
  ),
  ...['json', 'iso'].map((channel) => `${channel} REVERSO APROBADA`),
  ...['0210 91', '0210 12', '0230 00', '0410 00', '0410 25', '0430 00'].map(
    (response) => `socket ${response}`,
  ),
  ...['202 EN_VUELO', '503 NO_ENVIADA', '503 ALMACEN_NO_DISPONIBLE'].map((response) => `http ${response}`),
  ...['409 MONTO_EXCEDIDO', '409 ESTADO_INCOMPATIBLE', '422 IDEMPOTENCIA_CUERPO_DISTINTO'].map(
    (response) => `http ${response}`,
  ),
  ...['APROBADA', 'RECHAZADA', 'NO_ENVIADA', 'CAPTURADA', 'DEVUELTA', 'ANULADA', 'REVERSADA'].map(
    (state) => `ended ${state}`,
  ),
  ...['timeout', 'disconnected', 'expired', 'indeterminate_response', 'unacceptable_approval'].map(
    (cause) => `cause ${cause}`,
  ),
  ...['reversed_in_flight', 'reversed_before_arrival', 'cancelled'].map((cause) => `cause ${cause}`),
  ...['within', 'after'].map((when) => `inquiry: no record, ${when} the grace period`),
  ...webhookEventTypes.map((type) => `webhook ${type}`),
  ...[
    'inquiry: zero balance',
    'inquiry: amount outstanding',
    'late approval',
    'late approval after REVERSADA',
  ],
  ...['reversal reopened', 'advice repeated', 'commit conflicted', 'run with one node', 'run with two nodes'],
  ...requiredFlows,
  ...sheddingOutcomes,
  ...['correct PIN got 00', 'wrong PIN got 55', 'invalid PIN got 55', 'wrong MAC got 63'],
  ...['transactions executed during a commit', 'key filter missed an existing key'],
]

/** Runs seeds, and aggregates their results. */
export class SimulationSuite {
  runs = 0
  operations = 0
  simulatedMs = 0
  cpuMs = 0
  readonly faults: Record<string, number> = {}
  readonly outcomes: Record<string, number> = {}
  readonly failures: { replay: string; violations: string[] }[] = []

  async run(options: RunOptions) {
    return this.#addResult(options, await simulate(options))
  }

  /** Runs `seeds` in order until each of `outcomes` has occurred. Any change to the gateway moves the rare ones. */
  async runUntilCovered(outcomes: string[], seeds: number[], operations: number) {
    for (const seed of seeds) {
      if (outcomes.every((outcome) => this.outcomes[outcome] > 0)) return
      await this.run({ seed, operations })
    }
  }

  /** Distributes `runs` among `jobs` child processes, and stops at the first failure. */
  async runAll(runs: RunOptions[], jobs: number) {
    const pendingRuns = runs.values()
    const runWorker = async () => {
      const child = fork(new URL('worker.ts', import.meta.url), { serialization: 'advanced' })
      const exited = once(child, 'exit').then(() => [])
      for (const options of pendingRuns) {
        child.send(options)
        const [result] = await Promise.race([once(child, 'message'), exited])
        if (result) this.#addResult(options, result)
        else
          this.failures.push({
            replay: formatReplayCommand(options),
            violations: ['the worker process exited'],
          })
        if (this.failures.length > 0) break
      }
      child.kill()
    }
    await Promise.all(Array.from({ length: Math.min(jobs, runs.length) }, runWorker))
  }

  /** Runs a seed with no faults, and then once for each of its crash points, crashing at that point. */
  async sweep(options: RunOptions) {
    const { crashPointCount } = await this.run({ ...options, crashAt: 0 })
    for (let crashAt = 1; crashAt <= crashPointCount; crashAt++) await this.run({ ...options, crashAt })
  }

  /** The faults and outcomes that never occurred. */
  listUnexercised() {
    return [
      ...Object.keys(faultRates).filter((fault) => !this.faults[fault]),
      ...requiredOutcomes.filter((outcome) => !this.outcomes[outcome]),
    ]
  }

  #addResult(options: RunOptions, result) {
    this.runs++
    this.cpuMs += result.cpuMs
    this.operations += result.operations
    this.simulatedMs += result.simulatedMs
    for (const counterName of ['faults', 'outcomes']) {
      for (const [name, count] of result[counterName])
        this[counterName][name] = (this[counterName][name] ?? 0) + count
    }
    if (result.violations.length > 0)
      this.failures.push({ replay: formatReplayCommand(options), violations: result.violations })
    return result
  }
}

export function formatReplayCommand({ seed, operations, crashAt }: RunOptions) {
  const crash = crashAt === undefined ? '' : ` --crash-at ${crashAt}`
  return `npm run simulate -- --replay ${seed} --run-size ${operations}${crash}`
}
