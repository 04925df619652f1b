import { EventEmitter } from 'node:events'
import { ClientCache } from '../clients/client-cache.ts'
import { isClientAuthorized } from '../domain/client.ts'
import type { RequestError } from '../domain/errors.ts'
import type { SecurityServices } from '../payment-security/services.ts'
import type { Clock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'
import type { Network } from '../runtime/network.ts'
import type { Tracer } from '../runtime/tracer.ts'
import { readWithTimeout } from '../runtime/with-timeout.ts'
import type { Keyring } from '../security/keyring.ts'
import { StoreUnavailableError } from '../store/driver.ts'
import type { Store } from '../store/store.ts'
import type { PostWebhook } from '../webhooks/dispatcher.ts'
import { findWebhookEvent, listWebhookEvents, redeliverWebhookEvent } from '../webhooks/event-log.ts'
import { createWebhookRecords } from '../webhooks/outbox.ts'
import { AdmissionController } from './admission/admission-controller.ts'
import type { GatewayEvents } from './events.ts'
import { AcquirerRequests } from './iso-requests/acquirer-requests.ts'
import { resolveRawIsoRequest } from './iso-requests/raw-iso-requests.ts'
import { Issuer, type IssuerDependencies, type IssuerSettings } from './issuer.ts'
import { IssuerRegistry } from './issuer-registry.ts'
import { IssuerReloader } from './issuer-reloader.ts'
import { listOperations } from './list-operations.ts'
import { OperationRepository } from './operation-repository.ts'
import type { PaymentService } from './payment-service.ts'
import { RequestProcessor } from './request-processor.ts'
import { createReviewRecords } from './reviews.ts'
import { SequenceAllocator } from './sequence-allocator.ts'
import { BatchAssigner } from './settlement/batch-assigner.ts'
import { createCompletionRecords } from './settlement/completions.ts'
import { settleTerminal } from './settlement/terminal-batches.ts'
import { BackgroundTasks } from './tasks/background-tasks.ts'
import { createHoldExpiryRecords } from './tasks/hold-expiry.ts'
import { createTokenRecords } from './tokens/token-payments.ts'
import { TokenVault } from './tokens/token-vault.ts'

export interface GatewayOptions {
  /** Distinguishes this node from others on the same store. */
  nodeName: string
  issuers: readonly IssuerSettings[]
  store: Store
  keyring: Keyring
  clock: Clock
  /** Required if an issuer has a `mac` or a `pin`. */
  security?: SecurityServices
  network: Network
  post: PostWebhook
  log: Logger
  tracer?: Tracer | undefined
}

/** Assembles one node's issuers, request path and background tasks. Adapters receive only `payments`. */
export class Gateway {
  readonly events: GatewayEvents = new EventEmitter()
  readonly store: Store
  readonly keyring: Keyring
  readonly clock: Clock
  readonly clients: ClientCache
  readonly operations: OperationRepository
  readonly payments: PaymentService
  readonly reloader: IssuerReloader
  readonly #registry = new IssuerRegistry()
  readonly #admission: AdmissionController
  readonly #processor: RequestProcessor
  readonly #tasks: BackgroundTasks

  constructor(options: GatewayOptions) {
    const { store, keyring, clock, network, log } = options
    const { events } = this
    const sequence = new SequenceAllocator(store, clock)
    const clients = new ClientCache(store, keyring)
    const batches = new BatchAssigner(store, this.#registry)
    const operations = new OperationRepository({
      batches,
      store,
      clock,
      events,
      createOutboxRecords: (before, after, nowMs, snapshot) => [
        ...createTokenRecords(keyring, before, after, snapshot),
        ...createWebhookRecords(clients, clock, before, after, nowMs),
        ...createHoldExpiryRecords(clock, before, after, nowMs),
        ...createReviewRecords(clock, before, after, nowMs),
        ...createCompletionRecords(this.#registry, before, after, nowMs),
      ],
    })
    const issuers = this.#registry
    const createIssuer = (settings: IssuerSettings, previous?: Issuer): Issuer => {
      const dependencies: IssuerDependencies = {
        securityServices: options.security,
        clock,
        network,
        log,
        allocateMessageId: () => sequence.allocateMessageId(),
        // A link may outlive its issuer's settings.
        onHostRequest: (request) => this.#tasks.handleHostRequest(issuer.name, request),
        onUnmatchedResponse: (response) =>
          this.#tasks.lateResponses.handleResponse(issuers.findByName(issuer.name) ?? issuer, response),
      }
      const issuer: Issuer = new Issuer(settings, dependencies, previous)
      return issuer
    }
    issuers.replaceAll(options.issuers.map((settings) => createIssuer(settings)))
    this.store = store
    this.keyring = keyring
    this.clock = clock
    this.clients = clients
    this.operations = operations
    this.#tasks = new BackgroundTasks({
      batches,
      submit: (context, command) => this.#processor.submit(context, command),
      ...options,
      clients,
      operations,
      issuers,
      events,
      sequence,
    })
    this.#admission = new AdmissionController(options)
    this.#processor = new RequestProcessor({
      admission: this.#admission,
      tracer: options.tracer,
      store,
      keyring,
      clock,
      sequence,
      operations,
      issuers,
      findReversalProcessor: (issuerName) => this.#tasks.findReversalProcessor(issuerName),
    })
    this.reloader = new IssuerReloader({
      store,
      clock,
      issuers,
      createIssuer,
      tasks: this.#tasks,
      processor: this.#processor,
    })
    this.payments = this.#createPaymentService(new TokenVault(store, keyring, sequence), options.security)
  }

  get issuers(): readonly Issuer[] {
    return this.#registry.all
  }

  get isReady(): boolean {
    return this.store.isWritable && this.issuers.some(({ link }) => link.isUp)
  }

  /** Resolves once every issuer's link is signed on. */
  async waitUntilConnected(): Promise<void> {
    for (const { link } of this.issuers) await link.waitUntilUp()
  }

  start(): Promise<void> {
    return this.#tasks.start()
  }

  /** Finishes the requests in progress and signs off. Pending reversals stay in the store. */
  async stop(): Promise<void> {
    await this.#processor.waitUntilIdle()
    await this.reloader.stop()
    await this.#tasks.stop()
  }

  #createPaymentService(tokens: TokenVault, security: SecurityServices | undefined): PaymentService {
    const { store, keyring, clock, clients, operations } = this
    const processor = this.#processor
    const acquirerRequests = new AcquirerRequests({ store, keyring, clock, operations, processor })
    return {
      clock,
      admission: this.#admission,
      findClient: (name) => clients.findByName(name),
      authenticate: (apiKey) => clients.authenticate(apiKey),
      refreshClients: () => readWithTimeout(clock, clients.refresh()),
      countRejection: (clientName, code) => this.events.emit('rejected', clientName, code),
      isAuthorized: (client, isReversal) => isClientAuthorized(client, isReversal, store.nowMs()),
      omitCvvFields: (fields) =>
        this.issuers.reduce((remaining, { profile }) => profile.omitCvv(remaining), fields),
      findRawIsoPinSource: (name) => security?.pinTranslator.rawIsoSources.get(name),
      findIssuerDialect: (name) => this.#registry.findByName(name)?.profile.dialect,
      submit: (context, command) => processor.submit(context, command),
      resolveRawIsoRequest: (context, request) =>
        resolveRawIsoRequest({ store, keyring, clients }, context, request).catch(toStoreError),
      submitAcquirerRequest: (context, request) =>
        acquirerRequests.submitRequest(context, request).catch((error) => void toStoreError(error)),
      submitAcquirerReversal: (context, request) =>
        acquirerRequests.submitReversal(context, request).catch(toStoreError),
      settleTerminal: (client, request) => settleTerminal(store, client, request).catch(toStoreError),
      findOperation: ({ name }, id) =>
        store.queries
          .findById(id)
          .then(
            (operation) => (operation?.client === name ? operation : ({ error: 'not_found' } as const)),
            toStoreError,
          ),
      listWebhookEvents: ({ name }, filter) => listWebhookEvents(store, name, filter).catch(toStoreError),
      findWebhookEvent: ({ name }, id) => findWebhookEvent(store, name, id).then(requireFound, toStoreError),
      redeliverWebhookEvent: ({ name }, id) =>
        redeliverWebhookEvent(store, name, id).then(requireFound, toStoreError),
      createToken: ({ name }, key, card) => tokens.createToken(name, key, card).catch(toStoreError),
      findToken: ({ name }, id) => tokens.findToken(name, id).catch(toStoreError),
      deleteToken: ({ name }, id) => tokens.deleteToken(name, id).catch(toStoreError),
      listOperations: ({ name }, filter) => listOperations(store, clock, name, filter).catch(toStoreError),
    }
  }
}

const requireFound = <Value>(value: Value | undefined): Value | RequestError =>
  value ?? { error: 'not_found' }

function toStoreError(error: unknown): RequestError {
  if (error instanceof StoreUnavailableError) return { error: 'store_unavailable' }
  throw error
}
