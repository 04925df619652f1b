import type { FastifyReply } from 'fastify'
import { createApiError } from '../api-contract/errors.ts'
import type { PaymentService, RequestContext } from '../gateway/payment-service.ts'
import { toProblemDetails } from './problem-details.ts'

/** `estado` and `resultado` let a caller handle it like a stored NO_ENVIADA. */
const bodyStart = JSON.stringify({
  ...toProblemDetails(createApiError('SATURADO')),
  estado: 'NO_ENVIADA',
  resultado: 'NO_ENVIADA',
}).slice(0, -1)

/** Responds to a shed payment. The controller has logged it, and the body is prebuilt, to keep its cost low. */
export function sendShedResponse(
  payments: PaymentService,
  reply: FastifyReply,
  { client, traceId, arrivedAtMs }: RequestContext,
): void {
  const latencyMs = Math.round(payments.clock.monotonicMs() - arrivedAtMs)
  payments.countRejection(client.name, 'SATURADO')
  reply
    .code(503)
    .header('retry-after', '1')
    .type('application/problem+json; charset=utf-8')
    .send(`${bodyStart},"traceId":"${traceId}","latenciaMs":${latencyMs}}`)
}
