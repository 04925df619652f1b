import type { FastifyReply, onRequestHookHandler } from 'fastify'
import { type ApiError, createApiError, isApiError } from '../api-contract/errors.ts'
import type { PaymentService, RequestContext } from '../gateway/payment-service.ts'
import { type Access, authenticateRequest, parseApiKey } from './authentication.ts'
import { sendProblem } from './problem-details.ts'
import { sendShedResponse } from './shed-response.ts'

/** Callers wait 5 s unless told otherwise, which covers a deadline up to this one. */
const maxUnannouncedDeadlineMs = 2500

const overloadedError = createApiError(
  'LIMITE_EXCEDIDO',
  'El autorizador está saturado; reintenta en un segundo',
)

/** Authenticates a request, sets its `paymentContext`, and submits it to admission control. */
export function buildAdmissionHook(payments: PaymentService, access: Access): onRequestHookHandler {
  return (request, reply, done) => {
    const admitOrReject = (context: RequestContext | ApiError): void => {
      if (isApiError(context)) return void sendProblem(reply, context)
      const { deadlineMs } = context.client
      if (deadlineMs > maxUnannouncedDeadlineMs) reply.header('autorizador-deadline-ms', deadlineMs)
      const onAdmitted = (admitted: RequestContext | undefined): void => {
        if (admitted === undefined) return
        request.setDecorator('paymentContext', admitted)
        done()
      }
      // Only the body shows whether it is a reversal, so its handler decides.
      if (access.mayBeReversal) onAdmitted(context)
      else admitRequest(payments, reply, context, context.key !== '' && !access.isKeyOptional, onAdmitted)
    }

    const context = authenticateRequest(payments, request, access)
    const isUnknownKey =
      isApiError(context) && context.errorCode === 'NO_AUTENTICADO' && parseApiKey(request) !== undefined
    if (!isUnknownKey) return admitOrReject(context)
    // The key may have been created since the last poll of the clients.
    payments
      .refreshClients()
      .then(() => admitOrReject(authenticateRequest(payments, request, access)))
      .catch(done)
  }
}

/** Calls `onDecision` with the context to process the request with, or with undefined once it is rejected. */
export function admitRequest(
  payments: PaymentService,
  reply: FastifyReply,
  context: RequestContext,
  isPayment: boolean,
  onDecision: (admitted: RequestContext | undefined) => void,
): void {
  payments.admission.admitHttpRequest(context, isPayment, (decision) => {
    if (typeof decision !== 'string') return void onDecision(decision)
    // NO_ENVIADA in response to a GET could be taken for the state of the operation.
    if (decision === 'overloaded' && isPayment) sendShedResponse(payments, reply, context)
    else sendProblem(reply, decision === 'overloaded' ? overloadedError : createApiError('LIMITE_EXCEDIDO'))
    onDecision(undefined)
  })
}
