import Type from 'typebox'
import type { Clock } from '../../runtime/clock.ts'
import { type Api, buildErrorResponses, createStrictObject, HttpError } from '../http/schemas.ts'
import { paymentStatuses, type Scenario, scenarios, WalletSandbox } from './wallet.ts'

const stringSchema = Type.String()
const nameSchema = Type.String({ minLength: 1, maxLength: 255 })
const centsSchema = Type.Integer()
const scenarioSchema = Type.Unsafe<Scenario>({ type: 'string', enum: Object.keys(scenarios) })

const newPaymentSchema = createStrictObject({
  walletId: nameSchema,
  recipient: nameSchema,
  amountCents: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
  scenario: Type.Optional(scenarioSchema),
  qrId: Type.Optional(nameSchema),
})

const paymentSchema = createStrictObject({
  id: stringSchema,
  status: Type.Enum(paymentStatuses),
  ...newPaymentSchema.properties,
  scenario: scenarioSchema,
  createdAt: stringSchema,
})

const walletSchema = createStrictObject({
  id: stringSchema,
  balanceCents: centsSchema,
  reservedCents: centsSchema,
})
const eventSchema = createStrictObject({
  id: stringSchema,
  paymentId: stringSchema,
  type: Type.Enum(paymentStatuses.slice(1)),
})
const deliverySchema = createStrictObject({
  duplicate: Type.Boolean(),
  payment: Type.Optional(paymentSchema),
})
const entrySchema = createStrictObject({
  paymentId: stringSchema,
  eventId: stringSchema,
  account: stringSchema,
  direction: Type.Enum(['DEBIT', 'CREDIT']),
  amountCents: centsSchema,
})

/** Returns a function that resets the sandbox. */
export function addWalletRoutes(api: Api, clock: Clock, requestsPerSecond: number): () => void {
  // The id sequence continues across resets, so that an id from before a reset matches nothing.
  let lastId = 0
  const createSandbox = () =>
    new WalletSandbox(clock, (prefix) => `${prefix}_${String(++lastId).padStart(6, '0')}`)
  let sandbox = createSandbox()
  let enforceRateLimit = createRateLimiter(clock, requestsPerSecond)
  const resetSandbox = () => {
    sandbox = createSandbox()
    enforceRateLimit = createRateLimiter(clock, requestsPerSecond)
  }
  const buildRouteOptions = <Schema extends { response: object }>(summary: string, schema: Schema) => ({
    onRequest: async () => enforceRateLimit(),
    schema: {
      ...schema,
      summary,
      tags: ['wallet'],
      response: { ...schema.response, ...buildErrorResponses(429) },
    },
  })

  api.get('/wallets', buildRouteOptions('The wallets', { response: { 200: Type.Array(walletSchema) } }), () =>
    sandbox.listWallets(),
  )

  api.post(
    '/payments',
    buildRouteOptions('Create a payment (202), or get the one that this key created (200)', {
      headers: Type.Object({ 'idempotency-key': nameSchema }),
      body: newPaymentSchema,
      response: { 200: paymentSchema, 202: paymentSchema, ...buildErrorResponses(400, 404, 409, 413, 422) },
    }),
    ({ headers, body }, reply) => {
      const { payment, isNew } = sandbox.createPayment(headers['idempotency-key'], body)
      reply.code(isNew ? 202 : 200).send(payment)
    },
  )

  api.get(
    '/payments/:id',
    buildRouteOptions('The current state of a payment', {
      params: createStrictObject({ id: stringSchema }),
      response: { 200: paymentSchema, ...buildErrorResponses(404) },
    }),
    ({ params }) => sandbox.getPayment(params.id),
  )

  api.get(
    '/control/events',
    buildRouteOptions('Every event, in order', { response: { 200: Type.Array(eventSchema) } }),
    () => sandbox.listEvents(),
  )

  api.get(
    '/ledger',
    buildRouteOptions('Every entry, in order', { response: { 200: Type.Array(entrySchema) } }),
    () => sandbox.entries,
  )

  api.post(
    '/callbacks/payments',
    buildRouteOptions('Deliver an event', {
      body: createStrictObject({ eventId: nameSchema }),
      response: { 200: deliverySchema, ...buildErrorResponses(400, 404, 409, 413) },
    }),
    ({ body }) => sandbox.deliverEvent(body.eventId),
  )

  api.post(
    '/control/reset',
    {
      schema: {
        summary: 'Delete keys, payments and events, and restore the wallets',
        tags: ['wallet'],
        response: { 200: createStrictObject({ reset: Type.Boolean() }) },
      },
    },
    () => {
      resetSandbox()
      return { reset: true }
    },
  )
  return resetSandbox
}

function createRateLimiter(clock: Clock, requestsPerSecond: number): () => void {
  let window = { endsAtMs: -Infinity, requestCount: 0 }
  return () => {
    const nowMs = clock.monotonicMs()
    if (nowMs >= window.endsAtMs) window = { endsAtMs: nowMs + 1000, requestCount: 0 }
    if (++window.requestCount > requestsPerSecond) {
      throw new HttpError(429, 'RATE_LIMITED', `The limit is ${requestsPerSecond} requests a second.`)
    }
  }
}
