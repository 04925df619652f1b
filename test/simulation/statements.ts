import { Readable } from 'node:stream'
import { reconcileStatement } from '../../src/admin/reconcile-statement.ts'
import type { Simulator } from '../../src/issuer-sim/index.ts'
import { UnreadableStatementError } from '../../src/reconciliation/csv/read-statement.ts'
import type { Keyring } from '../../src/security/keyring.ts'
import { StoreUnavailableError } from '../../src/store/driver.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { Store } from '../../src/store/store.ts'
import type { SimulationEnvironment } from './environment.ts'
import { maxArrivalDelayMs } from './faults.ts'
import { issuerPorts } from './issuers.ts'

/** A missing row is proof only after every delayed original has arrived. */
export const statementQuietMs = maxArrivalDelayMs + 15_000

/** Short, so that many operations span a boundary. */
const dayMs = 8000
const maxDrainDayCount = 80

interface StatementDeliveryOptions {
  environment: SimulationEnvironment
  store: Store
  keyring: Keyring
  issuers: Simulator[]
}

/**
 * Applies each issuer's statement of every simulated day. The first issuer sends journals, which may be late,
 * truncated or repeated. The second sends the balances of every operation since the start.
 */
export class StatementDelivery {
  readonly #options: StatementDeliveryOptions
  readonly #startMs: number
  #dayStartMs: number
  #delayedJournals: (() => Promise<void>)[] = []
  #isStopped = false
  readonly #loop: Promise<void>

  constructor(options: StatementDeliveryOptions) {
    this.#options = options
    this.#startMs = options.environment.wallMs() - dayMs
    this.#dayStartMs = this.#startMs
    this.#loop = this.#runDays()
  }

  /** Delivers statements until no reversal is pending, or for at most `maxDrainDayCount` days. */
  async drain(waitForQuiescence: () => Promise<void>) {
    const { environment, store } = this.#options
    this.#isStopped = true
    await this.#loop
    for (let day = 0; day < maxDrainDayCount; day++) {
      await waitForQuiescence()
      await environment.timeline.sleep(dayMs)
      await this.#closeDay()
      // A confirmation may let an expired hold be released, which is a new reversal.
      await waitForQuiescence()
      if ((await store.queries.countPendingReversals()).length === 0) return
    }
  }

  async #runDays() {
    const { environment } = this.#options
    while (!this.#isStopped) {
      this.#armReversalFaults()
      await environment.timeline.sleep(environment.rng.nextInteger(dayMs / 2, dayMs))
      await this.#closeDay()
    }
  }

  #armReversalFaults() {
    const { environment, issuers } = this.#options
    const mti = `0${environment.host.resolved.values.reversalMti.slice(1)}`
    for (const issuer of issuers) {
      // A host that has forgotten an approval responds with 25, and keeps the posting.
      if (this.#shouldInject('forgotten approval', 0.6)) issuer.emit('25', { mti, count: 2 })
      if (this.#shouldInject('lying reversal', 0.6)) issuer.emit('lying-reversal', { mti, count: 2 })
    }
  }

  #shouldInject(fault: string, rate: number) {
    const { environment } = this.#options
    const isInjected = environment.areFaultsEnabled && environment.rng.nextBoolean(rate)
    if (isInjected) environment.countOutcome(`statement: ${fault}`)
    return isInjected
  }

  async #closeDay() {
    const { environment, issuers } = this.#options
    const [fromMs, toMs] = [this.#dayStartMs, environment.wallMs()]
    this.#dayStartMs = toMs
    const journal = issuers[0].statement({ from: fromMs, to: toMs, journal: true })
    const applyJournal = (text = journal) => this.#applyStatement(0, text, fromMs, toMs)
    if (this.#shouldInject('truncated journal', 0.3))
      await applyJournal(journal.slice(0, environment.rng.nextInteger(0, journal.length)))
    if (this.#shouldInject('late journal', 0.5)) this.#delayedJournals.push(applyJournal)
    else {
      await applyJournal()
      for (const applyDelayed of this.#delayedJournals.splice(0)) await applyDelayed()
      if (this.#shouldInject('repeated journal', 0.6)) await applyJournal()
    }
    const balances = issuers[1].statement({ to: toMs })
    const rowCount = balances.split('\n').length - 2
    await this.#applyStatement(1, `${balances}Records,${rowCount}\n`, this.#startMs, toMs)
  }

  /** A step while no node runs cannot be detected. The guarantees assume that `quietMs` has a margin for those. */
  async #measureUnstoredStepsMs() {
    const { environment, store } = this.#options
    const stored = (await store.queries.findRecord(recordTypes.clockSteps.name))?.value ?? []
    return environment.forwardSteps
      .filter((step) => !stored.some(({ fromMs, toMs }) => fromMs <= step.fromMs && step.toMs <= toMs))
      .reduce((totalMs, { fromMs, toMs }) => totalMs + toMs - fromMs, 0)
  }

  async #applyStatement(issuerIndex: number, text: string, fromMs: number, toMs: number) {
    const { environment, keyring } = this.#options
    // Like `reconcile`, each run is a new process that has detected no clock step.
    const store = new Store(this.#options.store.driver, environment.externalProcess)
    const operator = { store, keyring, actor: 'simulation', clock: environment.externalProcess }
    const name = `issuer-${issuerPorts[issuerIndex]}`
    for (;;) {
      const input = { name: 'statement.csv', bytes: Readable.from([Buffer.from(text)]), writtenAtMs: toMs }
      try {
        const quietMs = statementQuietMs + (await this.#measureUnstoredStepsMs())
        const { reversals, waiting } = await reconcileStatement(operator, input, {
          issuer: { name, confirm: 'statement', quietMs, format: {}, skewSeconds: 1 },
          period: { fromMs, toMs },
          apply: true,
        })
        for (const { reason, count, rrns } of waiting)
          environment.writeTrace(`statement ${issuerIndex}: ${count} wait (${reason}): ${rrns.join(' ')}`)
        for (const [action, count] of Object.entries(reversals))
          if (count > 0)
            environment.countOutcome(`statement: ${action} by ${issuerIndex === 0 ? 'journal' : 'balances'}`)
        return
      } catch (error) {
        if (error instanceof UnreadableStatementError) return environment.countOutcome('statement: rejected')
        if (!(error instanceof StoreUnavailableError))
          return environment.reportViolation('unexpected error', error.stack)
        await environment.timeline.sleep(500)
      }
    }
  }
}
