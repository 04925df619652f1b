import type { WebhookEventView } from '../api-contract/types.ts'
import type { Card } from '../domain/card.ts'
import type { Client } from '../domain/client.ts'
import type { RequestError } from '../domain/errors.ts'
import type { Operation } from '../domain/operation.ts'
import type { Token } from '../domain/token.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import type { Fields } from '../iso/message.ts'
import type { InboundRequest } from '../profiles/inbound-request.ts'
import type { TerminalRequest, TerminalResult } from '../profiles/terminal-settlement.ts'
import type { Clock } from '../runtime/clock.ts'
import type { WebhookEventFilter, WebhookEventPage } from '../webhooks/event-log.ts'
import type { AdmissionController } from './admission/admission-controller.ts'
import type { Command, RequestContext, Submission } from './command.ts'
import type { AcquirerContext } from './iso-requests/acquirer-requests.ts'
import type { IsoCommand } from './iso-requests/build-command.ts'
import type { OperationFilter, OperationPage } from './list-operations.ts'
import type { TokenCreation } from './tokens/token-vault.ts'

export type { AcquirerContext, Command, OperationFilter, RequestContext, Submission }

/** All that the inbound adapters can do. No method rejects because the store is unavailable. */
export interface PaymentService {
  readonly clock: Clock
  /** Every request but a reversal passes through it before it is submitted. */
  readonly admission: Pick<AdmissionController, 'admitHttpRequest' | 'admitSocketMessage'>

  findClient(name: string): Client | undefined
  authenticate(apiKey: string): Client | undefined
  /** Loads the latest clients and keys, unless the store is unavailable. */
  refreshClients(): Promise<void>
  countRejection(clientName: string, code: string): void
  /** A suspended client, and a retired one during its window, may still request reversals. */
  isAuthorized(client: Client, isReversal: boolean): boolean
  /** `fields` without any value that an issuer's profile uses for the CVV. */
  omitCvvFields(fields: Fields): Fields
  /** The key and format of the PIN blocks that the client `name` sends to the raw ISO endpoint. */
  findRawIsoPinSource(name: string): Command['pinSource']
  /** The dialect in which the issuer `name` responds. */
  findIssuerDialect(name: string): Dialect | undefined

  submit(context: RequestContext, command: Command): Promise<Submission | RequestError>
  /** The command for a request to the raw ISO endpoint, which names originals by the gateway's own numbers. */
  resolveRawIsoRequest(context: RequestContext, request: InboundRequest): Promise<IsoCommand | RequestError>
  /** Resolves to undefined if the store cannot be read, so that the request may repeat an approval. */
  submitAcquirerRequest(
    context: AcquirerContext,
    request: InboundRequest,
  ): Promise<Submission | RequestError | undefined>
  /** Resolves to undefined once the reversal is durable, or if nothing is outstanding. */
  submitAcquirerReversal(context: AcquirerContext, request: InboundRequest): Promise<RequestError | undefined>

  /** `key` is the idempotency key, or empty. */
  createToken(client: Client, key: string, card: Card): Promise<TokenCreation | RequestError>
  findToken(client: Client, id: string): Promise<Token | RequestError>
  deleteToken(client: Client, id: string): Promise<RequestError | undefined>
  settleTerminal(client: string, request: TerminalRequest): Promise<TerminalResult | RequestError>

  findOperation(client: Client, id: string): Promise<Operation | RequestError>
  listOperations(client: Client, filter: OperationFilter): Promise<OperationPage | RequestError>

  listWebhookEvents(client: Client, filter: WebhookEventFilter): Promise<WebhookEventPage | RequestError>
  findWebhookEvent(client: Client, id: string): Promise<WebhookEventView | RequestError>
  redeliverWebhookEvent(client: Client, id: string): Promise<WebhookEventView | RequestError>
}
