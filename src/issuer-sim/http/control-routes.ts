import Type from 'typebox'
import type { FaultOptions, FaultView } from '../faults.ts'
import type { MessageFilter, ReceivedMessage } from '../message-log.ts'
import { operationKinds } from '../operation-ledger.ts'
import type { BookView, OperationView, Period } from '../reports.ts'
import type { KeyChangeResult } from '../secure-endpoint.ts'
import { type Api, allowNull, buildErrorResponses, createStrictObject } from './schemas.ts'

/** The simulator's methods that the routes call. */
export interface SimulatorControls {
  emit(codeOrFault: string | number, options?: FaultOptions): FaultView
  faults(): FaultView[]
  clearFaults(): void
  changeKey(): Promise<KeyChangeResult>
  messages(filter?: MessageFilter): ReceivedMessage[]
  operations(filter?: { rrn?: string }): OperationView[]
  book(): BookView
  statement(period?: Period): string
  reset(): void
}

const stringSchema = Type.String()
const integerSchema = Type.Integer()
const fieldsSchema = Type.Record(Type.String(), stringSchema, {
  description: 'By data element number or subfield path; card data is masked',
})

const faultSchema = createStrictObject({
  fault: stringSchema,
  mti: Type.Array(stringSchema),
  card: allowNull(stringSchema),
  rate: Type.Number(),
  remaining: allowNull(Type.Integer({ description: 'Null: until cleared' })),
  applied: Type.Boolean(),
  delayMs: allowNull(Type.Number()),
  description: stringSchema,
})

const newFaultSchema = createStrictObject({
  fault: Type.Union([stringSchema, integerSchema], {
    description: 'A response code, an action code or a named fault',
    examples: ['91', 'drop'],
  }),
  count: Type.Optional(
    Type.Union([integerSchema, Type.Literal('all')], {
      description: 'Default: 1, or "all" when there is a rate',
    }),
  ),
  rate: Type.Optional(Type.Number({ description: 'From 0 to 1' })),
  mti: Type.Optional(Type.Union([stringSchema, Type.Array(stringSchema)])),
  pan: Type.Optional(stringSchema),
  applied: Type.Optional(Type.Boolean()),
  delayMs: Type.Optional(Type.Number()),
})

const receivedMessageSchema = createStrictObject({
  receivedAt: stringSchema,
  mti: stringSchema,
  fields: fieldsSchema,
  fault: allowNull(stringSchema),
  answer: allowNull(createStrictObject({ mti: stringSchema, fields: fieldsSchema })),
  problem: allowNull(stringSchema),
})

const operationSchema = createStrictObject({
  rrn: stringSchema,
  requestRrn: Type.Optional(stringSchema),
  stan: stringSchema,
  mti: stringSchema,
  kind: Type.Enum(operationKinds),
  originalRrn: allowNull(stringSchema),
  card: stringSchema,
  currency: stringSchema,
  requestedMinor: integerSchema,
  standingMinor: integerSchema,
  responseCode: allowNull(stringSchema),
  timesReceived: integerSchema,
  reversalsReceived: integerSchema,
  receivedAt: stringSchema,
})

const bookSchema = createStrictObject({
  balanced: Type.Boolean(),
  operations: integerSchema,
  receivedMoreThanOnce: integerSchema,
  accounts: Type.Array(
    createStrictObject({
      name: stringSchema,
      currency: stringSchema,
      openingMinor: integerSchema,
      balanceMinor: integerSchema,
    }),
  ),
})

export function addControlRoutes(api: Api, simulator: SimulatorControls): void {
  const describeRoute = (summary: string) => ({ summary, tags: ['simulator'] })
  const filterSchema = Type.Optional(stringSchema)

  api.post(
    '/sim/faults',
    {
      schema: {
        ...describeRoute('Emit a code or a fault'),
        body: newFaultSchema,
        response: { 200: faultSchema, ...buildErrorResponses(400, 413) },
      },
    },
    ({ body: { fault, count, ...options } }) =>
      simulator.emit(fault, { ...options, count: count === 'all' ? Infinity : count }),
  )

  api.get(
    '/sim/faults',
    { schema: { ...describeRoute('The active faults'), response: { 200: Type.Array(faultSchema) } } },
    () => simulator.faults(),
  )

  const keyChangeSchema = createStrictObject({
    kcv: stringSchema,
    isAccepted: Type.Boolean(),
    responseCode: allowNull(stringSchema),
  })
  api.post(
    '/sim/key-changes',
    {
      schema: {
        ...describeRoute('Send a new key to the gateway'),
        response: { 200: keyChangeSchema, ...buildErrorResponses(400) },
      },
    },
    () => simulator.changeKey(),
  )

  api.delete(
    '/sim/faults',
    {
      schema: {
        ...describeRoute('Clear every fault'),
        response: { 200: createStrictObject({ cleared: integerSchema }) },
      },
    },
    () => {
      const cleared = simulator.faults().length
      simulator.clearFaults()
      return { cleared }
    },
  )

  api.get(
    '/sim/messages',
    {
      schema: {
        ...describeRoute('The latest messages received, oldest first'),
        querystring: createStrictObject({ rrn: filterSchema, mti: filterSchema }),
        response: { 200: Type.Array(receivedMessageSchema), ...buildErrorResponses(400) },
      },
    },
    ({ query }) => simulator.messages(query),
  )

  api.get(
    '/sim/operations',
    {
      schema: {
        ...describeRoute("The ledger's record of each operation, oldest first"),
        querystring: createStrictObject({ rrn: filterSchema }),
        response: { 200: Type.Array(operationSchema), ...buildErrorResponses(400) },
      },
    },
    ({ query }) => simulator.operations(query),
  )

  api.get(
    '/sim/book',
    { schema: { ...describeRoute('Accounts and totals'), response: { 200: bookSchema } } },
    () => simulator.book(),
  )

  api.get(
    '/sim/statement',
    {
      schema: {
        ...describeRoute(
          'The operations of a half-open period, with their outstanding amounts at its end; or its postings',
        ),
        querystring: createStrictObject({
          from: filterSchema,
          to: filterSchema,
          journal: Type.Optional(Type.Enum(['true', 'false'])),
        }),
        response: {
          200: { description: 'CSV', content: { 'text/csv': { schema: stringSchema } } },
          ...buildErrorResponses(400),
        },
      },
    },
    ({ query }, reply) => {
      const statement = simulator.statement({ ...query, journal: query.journal === 'true' })
      reply.type('text/csv; charset=utf-8').send(statement)
    },
  )

  api.post(
    '/sim/reset',
    {
      schema: {
        ...describeRoute('Clear the ledger, messages and wallets, and restore the startup faults'),
        response: { 200: createStrictObject({ reset: Type.Boolean() }) },
      },
    },
    () => {
      simulator.reset()
      return { reset: true }
    },
  )
}
