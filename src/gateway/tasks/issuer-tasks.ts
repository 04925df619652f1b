import { type PeriodicTask, startPeriodicTask } from '../../runtime/periodic-task.ts'
import { saveClockSteps } from '../../store/clock-step-log.ts'
import { ReversalProcessor, type ReversalProcessorOptions } from '../reversals/reversal-processor.ts'
import { SettlementTasks, type SettlementTasksOptions } from '../settlement/settlement-tasks.ts'
import { runLedgerChecks } from './ledger-checks.ts'

export interface IssuerTasksOptions
  extends ReversalProcessorOptions,
    Omit<SettlementTasksOptions, keyof ReversalProcessorOptions> {
  onLinkChange(): void
}

const reversalPollMs = 200
const ledgerCheckMs = 1000

/** The periodic work of one issuer. A reload replaces it together with its issuer. */
export class IssuerTasks {
  readonly reversals: ReversalProcessor
  readonly settlement: SettlementTasks
  readonly #options: IssuerTasksOptions
  #tasks: PeriodicTask[] = []

  constructor(options: IssuerTasksOptions) {
    this.#options = options
    this.reversals = new ReversalProcessor(options)
    this.settlement = new SettlementTasks(options)
  }

  start(): void {
    const { store, clock, issuer, onError, onLinkChange } = this.#options
    const startTask = (intervalMs: number, work: () => Promise<unknown>): PeriodicTask =>
      startPeriodicTask(clock, intervalMs, work, onError)
    const removeListener = issuer.link.onChange(onLinkChange)
    this.#tasks = [
      startTask(reversalPollMs, () => this.reversals.poll()),
      startTask(ledgerCheckMs, () => runLedgerChecks(this.#options, issuer)),
      this.settlement.start(),
      // An inquiry's `quietMs` is judged at once, by the node that detected the step.
      ...(issuer.policy.confirm === 'inquiry'
        ? []
        : [startTask(reversalPollMs, () => saveClockSteps(store))]),
      { stop: async () => removeListener() },
      ...(issuer.keyRequester ? [issuer.keyRequester.start()] : []),
    ]
  }

  /** Starts no more messages. Those in flight end with their responses, their timeouts, or the link. */
  async stop(): Promise<void> {
    await Promise.all([this.reversals.stop(), ...this.#tasks.map((task) => task.stop())])
  }
}
