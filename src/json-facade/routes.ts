import type { FastifyInstance, FastifyReply, FastifyRequest, onRequestHookHandler } from 'fastify'
import { type ApiError, isApiError } from '../api-contract/errors.ts'
import { toOperationView } from '../api-contract/operation-view.ts'
import type * as api from '../api-contract/types.ts'
import { isRequestError, type RequestError } from '../domain/errors.ts'
import type { Command, PaymentService, RequestContext } from '../gateway/payment-service.ts'
import { getMessageClass } from '../iso/mti.ts'
import { admitRequest, buildAdmissionHook } from './admission-hook.ts'
import type { Access } from './authentication.ts'
import { endpoints } from './endpoints.ts'
import { registerEventRoutes } from './event-routes.ts'
import { parseListQuery } from './list-query.ts'
import { buildFollowUpCommand, buildPaymentCommand, buildReversalCommand } from './payment-commands.ts'
import { sendProblem } from './problem-details.ts'
import { buildRawIsoCommand } from './raw-iso-command.ts'
import { sendResult } from './responses.ts'
import { registerTokenRoutes } from './token-routes.ts'

type CommandOrError = Command | ApiError | RequestError

const getContext = (request: FastifyRequest): RequestContext =>
  request.getDecorator<RequestContext>('paymentContext')

/** A ULID is case-insensitive. */
const getIdParameter = ({ params }: FastifyRequest): string =>
  (params as { id?: string }).id?.toUpperCase() ?? ''

export async function registerMerchantRoutes(
  app: FastifyInstance,
  { payments }: { payments: PaymentService },
): Promise<void> {
  app.decorateRequest('paymentContext', null)

  const createAdmissionHook = (access: Access): onRequestHookHandler => buildAdmissionHook(payments, access)

  /** POST routes differ only in `buildCommand`. */
  function registerPost<Body>(
    { url, body }: { url: string; body: object },
    access: Access,
    buildCommand: (
      context: RequestContext,
      body: Body,
      id: string,
    ) => CommandOrError | Promise<CommandOrError>,
  ): void {
    app.post(
      url,
      { schema: { body }, onRequest: createAdmissionHook(access) },
      async (request, reply): Promise<FastifyReply> => {
        const needsAdmission =
          access.channel === 'iso' && getMessageClass((request.body as api.IsoBody).mti) !== 'reversal'
        const context = needsAdmission
          ? await new Promise<RequestContext | undefined>((resolve) =>
              admitRequest(payments, reply, getContext(request), true, resolve),
            )
          : getContext(request)
        if (context === undefined) return reply
        const command = await buildCommand(context, request.body as Body, getIdParameter(request))
        if (isApiError(command) || isRequestError(command)) return sendProblem(reply, command)
        const submission = await payments.submit(context, command)
        return isRequestError(submission)
          ? sendProblem(reply, submission)
          : sendResult(payments, reply, command, submission)
      },
    )
  }

  const json: Access = { channel: 'json' }
  registerPost<api.PaymentBody>(endpoints.authorize, json, (context, body) =>
    buildPaymentCommand(payments, context, body),
  )
  registerPost<api.IncrementBody>(endpoints.increment, json, (context, body, id) =>
    buildFollowUpCommand(payments, context, 'INCREMENTO', id, body),
  )
  registerPost<api.CaptureBody>(endpoints.capture, json, (context, body, id) =>
    buildFollowUpCommand(payments, context, 'CAPTURA', id, body),
  )
  registerPost<api.FollowUpBody>(endpoints.refund, json, (context, body, id) =>
    buildFollowUpCommand(payments, context, 'DEVOLUCION', id, body),
  )
  registerPost<api.ReversalBody>(endpoints.reverse, { ...json, mayBeReversal: true }, (context, body, id) =>
    buildReversalCommand(payments, context, id, body),
  )
  registerPost<api.IsoBody>(endpoints.iso, { channel: 'iso', mayBeReversal: true }, (context, body) =>
    buildRawIsoCommand(payments, context, body),
  )

  registerEventRoutes(app, payments, createAdmissionHook({ ...json, isKeyOptional: true }))

  registerTokenRoutes(app, { payments, createAdmissionHook, getContext })

  app.get(endpoints.get.url, { onRequest: createAdmissionHook(json) }, async (request, reply) => {
    const operation = await payments.findOperation(getContext(request).client, getIdParameter(request))
    return isRequestError(operation) ? sendProblem(reply, operation) : toOperationView(operation)
  })

  app.get<{ Querystring: api.ListQuery }>(
    endpoints.list.url,
    { schema: { querystring: endpoints.list.query }, onRequest: createAdmissionHook(json) },
    async (request, reply) => {
      const filter = parseListQuery(request.query)
      if (isApiError(filter)) return sendProblem(reply, filter)
      const page = await payments.listOperations(getContext(request).client, filter)
      if (isRequestError(page)) return sendProblem(reply, page)
      return { datos: page.operations.map(toOperationView), siguiente: page.cursor } satisfies api.Page
    },
  )
}
