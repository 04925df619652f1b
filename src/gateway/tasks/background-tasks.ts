import type { ClientCache } from '../../clients/client-cache.ts'
import { isPartialReversal } from '../../domain/operation.ts'
import { expireOperation } from '../../domain/outcome.ts'
import type { Message } from '../../iso/message.ts'
import type { Clock } from '../../runtime/clock.ts'
import { type Logger, withRateLimit } from '../../runtime/logger.ts'
import { type PeriodicTask, startPeriodicTask } from '../../runtime/periodic-task.ts'
import { serializeError } from '../../runtime/serialize-error.ts'
import type { Tracer } from '../../runtime/tracer.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import { type PostWebhook, WebhookDispatcher } from '../../webhooks/dispatcher.ts'
import type { GatewayEvents } from '../events.ts'
import type { Issuer } from '../issuer.ts'
import type { IssuerRegistry } from '../issuer-registry.ts'
import { LateResponseHandler } from '../late-responses.ts'
import type { OperationRepository } from '../operation-repository.ts'
import type { ReversalProcessor } from '../reversals/reversal-processor.ts'
import type { SequenceAllocator } from '../sequence-allocator.ts'
import type { BatchAssigner } from '../settlement/batch-assigner.ts'
import { findExpiredOperations, rescheduleAfterClockStep } from './clock-step-recovery.ts'
import { Heartbeat } from './heartbeat.ts'
import { expireHolds, type HoldExpiryOptions } from './hold-expiry.ts'
import { IssuerTasks } from './issuer-tasks.ts'

export interface BackgroundTasksOptions {
  nodeName: string
  store: Store
  keyring: Keyring
  clock: Clock
  log: Logger
  tracer?: Tracer | undefined
  post: PostWebhook
  clients: ClientCache
  operations: OperationRepository
  issuers: IssuerRegistry
  events: GatewayEvents
  sequence: SequenceAllocator
  batches: BatchAssigner
  submit: HoldExpiryOptions['submit']
}

const pollMs = 200
const heartbeatMs = 1000
const holdExpiryMs = 1000
const clockCheckMs = 5000
const pruneMs = 3_600_000
const expiriesPerCommit = 1000

/** The gateway's periodic work. Each task finds its work in the store. */
export class BackgroundTasks {
  readonly lateResponses: LateResponseHandler
  readonly #options: BackgroundTasksOptions
  readonly #log: Logger
  readonly #issuerTasks = new Map<Issuer | undefined, IssuerTasks>()
  readonly #webhooks: WebhookDispatcher
  readonly #heartbeat: Heartbeat
  #tasks: PeriodicTask[] = []

  constructor(options: BackgroundTasksOptions) {
    const shared = { ...options, onError: this.#onError }
    this.#options = options
    this.#log = withRateLimit(options.log, options.clock)
    this.#webhooks = new WebhookDispatcher(shared)
    this.lateResponses = new LateResponseHandler(shared)
    this.#heartbeat = new Heartbeat(options)
  }

  async start(): Promise<void> {
    const { clock, clients, issuers } = this.#options
    await clients.refresh()
    await this.#options.batches.refresh()
    await this.assertIssuersConfigured(issuers.all.map(({ name }) => name))
    for (const issuer of issuers.all) {
      issuer.link.start()
      this.startIssuerTasks(issuer)
    }
    const startTask = (intervalMs: number, work: () => Promise<unknown>): PeriodicTask =>
      startPeriodicTask(clock, intervalMs, work, this.#onError)
    this.#tasks = [
      startTask(pollMs, () => clients.refresh()),
      startTask(pollMs, () => this.#options.batches.refresh()),
      startTask(pollMs, () => this.#expireOperations()),
      startTask(pollMs, () => this.#webhooks.poll()),
      startTask(heartbeatMs, () => this.#updateReversalBacklogs()),
      startTask(heartbeatMs, () => this.#heartbeat.writeHeartbeat()),
      startTask(holdExpiryMs, () => expireHolds(this.#options)),
      startTask(clockCheckMs, () => rescheduleAfterClockStep({ ...this.#options, issuers: issuers.all })),
      startTask(pruneMs, () => this.#heartbeat.pruneHeartbeats()),
    ]
  }

  async stop(): Promise<void> {
    await Promise.all(this.#tasks.map((task) => task.stop()))
    await Promise.all([
      ...this.#options.issuers.all.flatMap((issuer) => [this.stopIssuerTasks(issuer), issuer.link.stop()]),
      this.#webhooks.stop(),
    ])
    await this.lateResponses.waitUntilIdle()
    await this.#heartbeat.deleteHeartbeat().catch(this.#onError)
  }

  startIssuerTasks(issuer: Issuer): void {
    // So that `status` does not report a link as down for a second after it has come up.
    const onLinkChange = (): void => void this.#heartbeat.writeHeartbeat().catch(this.#onError)
    const tasks = new IssuerTasks({ ...this.#options, issuer, onError: this.#onError, onLinkChange })
    this.#issuerTasks.set(issuer, tasks)
    tasks.start()
  }

  async stopIssuerTasks(issuer: Issuer): Promise<void> {
    await this.#issuerTasks.get(issuer)?.stop()
    this.#issuerTasks.delete(issuer)
  }

  handleHostRequest(issuerName: string, request: Message): Promise<Message | undefined> | undefined {
    const issuer = this.#options.issuers.findByName(issuerName)
    return this.#issuerTasks.get(issuer)?.settlement.handleHostRequest(request)
  }

  findReversalProcessor(issuerName: string): ReversalProcessor | undefined {
    return this.#issuerTasks.get(this.#options.issuers.findByName(issuerName))?.reversals
  }

  /** Crash recovery is only this: an operation whose node stopped expires as if it had timed out. */
  async #expireOperations(): Promise<void> {
    const { store, operations } = this.#options
    const expired = await findExpiredOperations(store, expiriesPerCommit)
    await Promise.all(
      expired.map((operation) =>
        // While its request waits, the due time of a partial reversal is that of its repeat.
        isPartialReversal(operation) && operations.isAwaited(operation.seq)
          ? void this.findReversalProcessor(operation.issuer)?.sendWhenPermitted(operation)
          : operations.update(operation.seq, expireOperation),
      ),
    )
  }

  async #updateReversalBacklogs(): Promise<void> {
    const counts = await this.#options.store.queries.countPendingReversals()
    for (const issuer of this.#options.issuers.all) {
      const pendingCount = counts
        .filter(
          (each) => each.issuer === issuer.name && (each.stage === 'unsent' || each.stage === 'unanswered'),
        )
        .reduce((sum, { count }) => sum + count, 0)
      issuer.reversalBacklog.setPendingCount(pendingCount, this.#options.clock.monotonicMs())
    }
  }

  async assertIssuersConfigured(names: readonly string[]): Promise<void> {
    const counts = await this.#options.store.queries.countPendingReversals()
    const unconfigured = counts.find(({ issuer }) => !names.includes(issuer))
    if (unconfigured === undefined) return
    throw new Error(
      `the store has pending reversals for issuer "${unconfigured.issuer}", which is not in the configuration. ` +
        'Add it to issuers again, with that name.',
    )
  }

  readonly #onError = (error: unknown): void =>
    this.#log.error(serializeError(error), 'background work failed')
}
