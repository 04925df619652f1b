import Type from 'typebox'
import { kinds, results, reversalStates, states } from '../domain/operation.ts'
import { errors } from './errors.ts'
import { paymentDataViewProperties } from './payment-data-schemas.ts'
import {
  allowNull,
  createEnumSchema,
  createFieldsSchema,
  createStringSchema,
  dateTimeSchema,
  noAdditionalProperties,
} from './schema-builders.ts'

export const OperationView = Type.Object(
  {
    idAutorizacion: createStringSchema('The ULID of this operation'),
    operacion: createEnumSchema(kinds, 'The operation type'),
    idOriginal: allowNull(createStringSchema('The operation that this one captures, refunds or reverses')),
    resultado: createEnumSchema(results, 'The result of the request'),
    estado: createEnumSchema(states, 'The current state; branch on this'),
    codigoRespuesta: allowNull(createStringSchema('DE39; null while EN_VUELO')),
    mensaje: createStringSchema('A human-readable message; never branch on it'),
    codigoAutorizacion: allowNull(createStringSchema('DE38 of an approval')),
    rrn: createStringSchema('DE37, as sent to the issuer'),
    stan: createStringSchema('DE11, as sent to the issuer'),
    monto: Type.Object(
      {
        solicitado: Type.String(),
        aprobado: allowNull(Type.String()),
        moneda: createStringSchema('The numeric ISO 4217 code'),
        capturado: allowNull(Type.String()),
        devuelto: allowNull(Type.String()),
        autorizado: Type.Optional(
          createStringSchema(
            "The current total after increments and reversals. On an INCREMENTO, its hold's total at its approval",
          ),
        ),
        liberado: Type.Optional(createStringSchema('The total that was released without being captured')),
      },
      noAdditionalProperties,
    ),
    tarjeta: Type.Object({ bin: Type.String(), ultimos4: Type.String() }, noAdditionalProperties),
    terminal: allowNull(Type.String()),
    referenciaTasa: allowNull(Type.String()),
    reverso: allowNull(
      Type.Object(
        {
          estado: createEnumSchema(reversalStates, 'The state of the reversal'),
          intentos: Type.Integer({ description: 'The number of 0400 and 0401 messages sent' }),
          confirmadoEn: allowNull(dateTimeSchema),
        },
        { ...noAdditionalProperties, description: 'Null until a reversal is scheduled' },
      ),
    ),
    referenciaCliente: allowNull(Type.String()),
    iso: Type.Object(
      {
        mtiRespuesta: allowNull(Type.String()),
        campos: Type.Optional(
          createFieldsSchema('Only for /v1/iso: the response fields, without PAN, track and PIN data'),
        ),
      },
      noAdditionalProperties,
    ),
    creadoEn: dateTimeSchema,
    traceId: createStringSchema('From the traceparent header, if present'),
    latenciaMs: allowNull(Type.Integer()),
    final: Type.Optional(Type.Boolean({ description: 'Present, and false, on a capture that is not final' })),
    venceEn: Type.Optional(
      Type.String({ format: 'date-time', description: 'When a PREAUTORIZACION expires, if it does' }),
    ),
    vencida: Type.Optional(
      Type.Boolean({ description: 'Present, and true, once it has expired with an amount held' }),
    ),
    rrnEmisor: Type.Optional(
      Type.String({ description: 'The RRN that the issuer assigned; present only if its profile reads one' }),
    ),
    ...paymentDataViewProperties,
  },
  noAdditionalProperties,
)

export const Problem = Type.Object(
  {
    type: Type.String(),
    title: Type.String(),
    status: Type.Integer(),
    detail: Type.String(),
    codigo: createEnumSchema(Object.keys(errors) as (keyof typeof errors)[], 'A stable code; branch on this'),
    mensaje: Type.String(),
    errores: Type.Optional(
      Type.Array(Type.Object({ campo: Type.String(), mensaje: Type.String() }, noAdditionalProperties)),
    ),
    idAutorizacion: Type.Optional(createStringSchema('The operation that already uses the idempotency key')),
    estado: Type.Optional(createEnumSchema(['NO_ENVIADA'], 'Only with the code `SATURADO`')),
    resultado: Type.Optional(createEnumSchema(['NO_ENVIADA'], 'Only with the code `SATURADO`')),
    traceId: Type.Optional(createStringSchema('Only with the code `SATURADO`')),
    latenciaMs: Type.Optional(Type.Integer({ description: 'Only with the code `SATURADO`' })),
  },
  noAdditionalProperties,
)
