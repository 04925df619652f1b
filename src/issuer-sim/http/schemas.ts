import type { IncomingMessage, Server, ServerResponse } from 'node:http'
import type { FastifyBaseLogger, FastifyInstance, FastifyTypeProvider } from 'fastify'
import Type, { type Static, type TProperties, type TSchema } from 'typebox'

export interface TypeBoxProvider extends FastifyTypeProvider {
  validator: this['schema'] extends TSchema ? Static<this['schema']> : unknown
}

export type Api = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, TypeBoxProvider>

/** An error response, with a stable `code` for programs. */
export class HttpError extends Error {
  readonly status: number
  readonly code: string

  constructor(status: number, code: string, message: string) {
    super(message)
    this.status = status
    this.code = code
  }
}

export const createStrictObject = <Properties extends TProperties>(properties: Properties) =>
  Type.Object(properties, { additionalProperties: false })

export const allowNull = <Schema extends TSchema>(schema: Schema) => Type.Union([schema, Type.Null()])

const errorSchema = createStrictObject({ code: Type.String(), message: Type.String() })

export const buildErrorResponses = (...statuses: number[]) =>
  Object.fromEntries(statuses.map((status) => [status, errorSchema]))
