import { type ErrorCode, errors } from '../../api-contract/errors.ts'
import * as schemas from '../../api-contract/schemas.ts'

// Responses get their examples from recorded-examples.ts: one for each state or code that a description has in backticks.

export const describeContent = (schema: object, example?: object, type = 'application/json'): object => ({
  [type]: { schema, examples: example && { example: { value: example } } },
})

const describeHeader = (description: string, required: boolean): object => ({
  description,
  required,
  schema: { type: 'string' },
})
const describeRetryAfter = (isRequired: boolean): object => ({
  'Retry-After': describeHeader('Seconds to wait before retrying, with the same key', isRequired),
})
export const replayedHeader = {
  'Idempotent-Replayed': describeHeader('`true` if this is the stored response to an earlier request', false),
}

const problemHeaders: Record<number, object> = {
  401: { 'WWW-Authenticate': describeHeader('`Bearer`', true) },
  429: describeRetryAfter(true),
  503: describeRetryAfter(true),
}

/** The errors that every route under /v1 may return. */
const commonCodes: ErrorCode[] = [
  'NO_AUTENTICADO',
  'CLIENTE_SUSPENDIDO',
  'LIMITE_EXCEDIDO',
  'ERROR_INTERNO',
  'ALMACEN_NO_DISPONIBLE',
]

export const postCodes: ErrorCode[] = [
  'SOLICITUD_INVALIDA',
  'IDEMPOTENCIA_CLAVE_INVALIDA',
  'CUERPO_DEMASIADO_GRANDE',
  'TIPO_NO_ADMITIDO',
  'IDEMPOTENCIA_CUERPO_DISTINTO',
]

/** Returns the responses for `codes` and `commonCodes`, by HTTP status. */
export function describeProblemResponses(codes: ErrorCode[]): Record<number, { content: object }> {
  const byStatus = Map.groupBy([...codes, ...commonCodes], (code) => errors[code].status)
  return Object.fromEntries(
    byStatus.entries().map(([status, statusCodes]) => {
      const description = statusCodes.map((code) => `\`${code}\``).join(' or ')
      const content = describeContent(schemas.Problem, undefined, 'application/problem+json')
      return [status, { description, headers: problemHeaders[status], content }]
    }),
  )
}

const operationContent = describeContent(schemas.OperationView)
const pendingHeaders = { ...replayedHeader, ...describeRetryAfter(false) }

/** The responses of a route that sends a request to the issuer. */
export function describePostResponses(codes: ErrorCode[]): object {
  const problems = describeProblemResponses([...postCodes, ...codes])
  return {
    ...problems,
    200: {
      description: 'A final result: `APROBADA` or `RECHAZADA`',
      headers: replayedHeader,
      content: operationContent,
    },
    202: {
      description: '`INDETERMINADA`, which the gateway reverses; or `EN_VUELO`: retry with the same key',
      headers: pendingHeaders,
      content: operationContent,
    },
    503: {
      description:
        '`NO_ENVIADA`, `SATURADO` or `ALMACEN_NO_DISPONIBLE`. Nothing was sent: retry with the same key',
      headers: describeRetryAfter(true),
      content: { ...operationContent, ...problems[503]?.content },
    },
  }
}

export function describeReversalResponses(codes: ErrorCode[]): object {
  // A reversal is never rate-limited or shed.
  const { 429: _, ...problems } = describeProblemResponses([...postCodes, ...codes])
  return {
    ...problems,
    200: {
      description: 'The issuer accepted the reversal, or nothing was left to reverse',
      headers: replayedHeader,
      content: operationContent,
    },
    202: {
      description: "Stored, and repeated until the issuer's ledger confirms it",
      headers: pendingHeaders,
      content: operationContent,
    },
  }
}
