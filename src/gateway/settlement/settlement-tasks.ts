import type { Message } from '../../iso/message.ts'
import { type PeriodicTask, startPeriodicTask } from '../../runtime/periodic-task.ts'
import { type CompletionOptions, sendDueCompletions } from './completions.ts'
import { applyDueCutover } from './cutover.ts'
import { HostRequestHandler } from './host-requests.ts'
import { PartialTotalsBuilder } from './partial-totals.ts'
import { type SettlementOptions, SettlementProcessor } from './settlement-processor.ts'

export interface SettlementTasksOptions extends SettlementOptions, CompletionOptions {
  onError(error: unknown): void
}

const pollMs = 200

/** One issuer's cutovers, settlements and completions. */
export class SettlementTasks {
  readonly #options: SettlementTasksOptions
  readonly #processor: SettlementProcessor
  readonly #hostRequests: HostRequestHandler

  constructor(options: SettlementTasksOptions) {
    this.#options = options
    this.#processor = new SettlementProcessor(options)
    this.#hostRequests = new HostRequestHandler(options, () => this.#processor.scheduleConfirmation())
  }

  start(): PeriodicTask {
    const options = this.#options
    const partialTotals = new PartialTotalsBuilder(options)
    const tasks = [
      () => applyDueCutover(options),
      () => this.#processor.poll(),
      () => partialTotals.poll(),
      () => sendDueCompletions(options),
    ].map((work) => startPeriodicTask(options.clock, pollMs, work, options.onError))
    return {
      stop: async () => {
        this.#processor.stop()
        await Promise.all([this.#hostRequests.stop(), ...tasks.map((task) => task.stop())])
      },
    }
  }

  /** Returns undefined if `request` is neither a cutover nor totals. */
  handleHostRequest(request: Message): Promise<Message | undefined> | undefined {
    return this.#hostRequests.handleRequest(request)?.catch((error) => void this.#options.onError(error))
  }
}
