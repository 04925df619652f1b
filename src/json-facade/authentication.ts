import type { FastifyRequest } from 'fastify'
import { type ApiError, createApiError } from '../api-contract/errors.ts'
import type { Client } from '../domain/client.ts'
import type { PaymentService, RequestContext } from '../gateway/payment-service.ts'
import { generateTraceId, parseTraceId } from '../runtime/trace-id.ts'

export interface Access {
  readonly channel: 'json' | 'iso'
  /** A suspended client may still reverse, so it passes authentication and is checked again on its request. */
  readonly mayBeReversal?: boolean
  /** The route's POST creates no operation, so it needs no Idempotency-Key. Without one, `key` is empty. */
  readonly isKeyOptional?: boolean
}

export const keySyntax = '[A-Za-z0-9_-]{16,64}'
/** The IETF draft's quoted form is the same key. */
const keyPattern = new RegExp(`^("?)(${keySyntax})\\1$`)

export const parseApiKey = ({ headers }: FastifyRequest): string | undefined =>
  /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]

export function findRequestClient(payments: PaymentService, request: FastifyRequest): Client | undefined {
  const apiKey = parseApiKey(request)
  return apiKey === undefined ? undefined : payments.authenticate(apiKey)
}

/** Uses only the headers, so the body of an unauthenticated request is never read. */
export function authenticateRequest(
  payments: PaymentService,
  request: FastifyRequest,
  { channel, mayBeReversal = false, isKeyOptional = false }: Access,
): RequestContext | ApiError {
  const { clock } = payments
  const { headers, method, socket } = request
  const arrivedAtMs = clock.monotonicMs() - (clock.getUnreadMs?.(socket) ?? 0)
  const client = findRequestClient(payments, request)
  if (client === undefined)
    return createApiError('NO_AUTENTICADO', 'Envía Authorization: Bearer <apiKey>, con una clave vigente')
  if (!payments.isAuthorized(client, mayBeReversal)) return createApiError('CLIENTE_SUSPENDIDO')

  const keyHeader = headers['idempotency-key']
  const takesKey = method === 'POST' && !(isKeyOptional && !keyHeader)
  const key = takesKey ? keyPattern.exec(String(keyHeader))?.[2] : ''
  if (key === undefined) {
    return createApiError(
      'IDEMPOTENCIA_CLAVE_INVALIDA',
      'Envía Idempotency-Key con 16 a 64 caracteres de A-Z, a-z, 0-9, _ y -',
    )
  }
  return {
    client,
    channel,
    key,
    traceId: parseTraceId(headers.traceparent) ?? generateTraceId(),
    traceparent: headers.traceparent,
    arrivedAtMs,
    deadlineAtMs: arrivedAtMs + client.deadlineMs,
    // The HTTP server ends a socket on its peer's FIN, so a half-closed caller gets no response either.
    isDisconnected: () => socket?.writable === false,
  }
}
