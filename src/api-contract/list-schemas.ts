import Type from 'typebox'
import { kinds, states } from '../domain/operation.ts'
import { OperationView } from './response-schemas.ts'
import {
  allowNull,
  buildAnnotations,
  createEnumSchema,
  createFreeTextSchema,
  createStringSchema,
  instantHint,
  noAdditionalProperties,
} from './schema-builders.ts'

export const cursorHint = 'el valor de "siguiente" de la página anterior'
export const pageSize = { default: 50, max: 500 }

export const ListQuery = Type.Object(
  {
    referenciaCliente: Type.Optional(
      createFreeTextSchema('Operations with this reference, which follow-ups inherit', 128),
    ),
    claveIdempotencia: Type.Optional(createFreeTextSchema('The operation with this idempotency key', 128)),
    idOriginal: Type.Optional(
      createStringSchema('The follow-ups of this operation', 'el idAutorizacion de la operación original', {
        maxLength: 64,
      }),
    ),
    estado: Type.Optional(createEnumSchema(states, 'Operations currently in this state')),
    operacion: Type.Optional(
      createEnumSchema(kinds, 'Operations of this type. A page may be short, or empty'),
    ),
    rrn: Type.Optional(
      createStringSchema('Operations with this `rrn` or `rrnEmisor`', 'un rrn de 1 a 32 caracteres ASCII', {
        pattern: '^[ -~]{1,32}$',
      }),
    ),
    desde: Type.Optional(
      createStringSchema('Created at or after this RFC 3339 time', instantHint, { maxLength: 40 }),
    ),
    hasta: Type.Optional(
      createStringSchema('Created before this RFC 3339 time', instantHint, { maxLength: 40 }),
    ),
    cursor: Type.Optional(
      createStringSchema('`siguiente` from the previous page', cursorHint, { maxLength: 64 }),
    ),
    limite: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: pageSize.max,
        default: pageSize.default,
        ...buildAnnotations('The page size', `un entero de 1 a ${pageSize.max}`),
      }),
    ),
  },
  noAdditionalProperties,
)

export const Page = Type.Object(
  {
    datos: Type.Array(OperationView),
    siguiente: allowNull(createStringSchema('The cursor of the next page; null on the last page')),
  },
  noAdditionalProperties,
)
