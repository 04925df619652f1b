import Type from 'typebox'
import { Credential } from './credential-schemas.ts'
import { paymentDataProperties } from './payment-data-schemas.ts'
import {
  allowNullOrAbsent,
  buildAnnotations,
  createEnumSchema,
  createFieldsSchema,
  createFreeTextSchema,
  createStringSchema,
  instantHint,
  noAdditionalProperties,
} from './schema-builders.ts'

const createAmountSchema = (description: string) =>
  createStringSchema(
    description,
    'un decimal entre comillas, con punto y sin separador de miles, como "1250.00"',
    {
      maxLength: 32,
      pattern: '^\\d+(\\.\\d+)?$',
    },
  )

const aceptaParcial = Type.Boolean(
  buildAnnotations(
    'Whether a partial approval is accepted. If false, a partial approval is reversed',
    'true o false, sin comillas',
  ),
)

export const PaymentBody = Type.Object(
  {
    operacion: createEnumSchema(
      ['COMPRA', 'PREAUTORIZACION', 'VERIFICACION'],
      'A purchase, a pre-authorization to capture later, or a check of the card that moves no money',
    ),
    monto: Type.Optional(
      createAmountSchema(
        'A positive decimal, with at most as many decimals as the currency has. Required, except that a VERIFICACION has none',
      ),
    ),
    moneda: Type.Optional(
      createStringSchema(
        'An ISO 4217 code, numeric or alphabetic. Required, except in a VERIFICACION',
        'un código ISO 4217 entre comillas, numérico o alfabético, como "928" o "USD"',
        { maxLength: 3 },
      ),
    ),
    credencial: Credential,
    referenciaCliente: allowNullOrAbsent(
      createFreeTextSchema('Your own reference, such as the order number', 128),
    ),
    terminal: allowNullOrAbsent(
      createStringSchema("DE41; by default, the client's", 'de 1 a 8 caracteres ASCII (DE41)', {
        pattern: '^[ -~]{1,8}$',
      }),
    ),
    aceptaParcial: allowNullOrAbsent(aceptaParcial),
    venceEn: allowNullOrAbsent(
      createStringSchema(
        "When a PREAUTORIZACION expires; by default, as the client's settings say",
        instantHint,
        { maxLength: 40 },
      ),
    ),
    referenciaTasa: allowNullOrAbsent(
      createFreeTextSchema('The exchange rate that you used; stored and returned unchanged', 128),
    ),
    campos: allowNullOrAbsent(
      createFieldsSchema(
        'Private fields that the host requires, by number: 46 to 48, 56 to 63, 104 to 127',
        'campos privados por número (46 a 48, 56 a 63, 104 a 127), como {"62": "V12345678"}',
      ),
    ),
    ...paymentDataProperties,
  },
  noAdditionalProperties,
)

export const FollowUpBody = Type.Object(
  {
    monto: Type.Optional(
      createAmountSchema("In the original's currency; defaults to the full available amount"),
    ),
  },
  noAdditionalProperties,
)

export const CaptureBody = Type.Object(
  {
    ...FollowUpBody.properties,
    final: Type.Optional(
      Type.Boolean({
        default: true,
        ...buildAnnotations(
          'Whether the rest of the hold is released. If false, it stays available to later captures',
          'true o false, sin comillas',
        ),
      }),
    ),
  },
  noAdditionalProperties,
)

export const IncrementBody = Type.Object(
  { monto: createAmountSchema("The amount to add, in the original's currency") },
  noAdditionalProperties,
)

export const ReversalBody = Type.Object(
  {
    monto: Type.Optional(
      createAmountSchema("The amount to release, in the original's currency; defaults to all of it"),
    ),
    motivo: allowNullOrAbsent(
      createStringSchema("The reason, recorded in the operation's history", 'texto de hasta 200 caracteres', {
        maxLength: 200,
        pattern: '^\\P{Cs}*$',
      }),
    ),
  },
  noAdditionalProperties,
)

export const IsoBody = Type.Object(
  {
    mti: createEnumSchema(['0100', '0200', '0400'], "A 0400 carries its original's rrn in field 37"),
    campos: createFieldsSchema(
      'The fields by number. The gateway sets 7, 11, 32, 37 and 90',
      'los campos del mensaje por número, como {"3": "000000", "4": "000000125000"}',
    ),
    aceptaParcial: allowNullOrAbsent(aceptaParcial),
  },
  noAdditionalProperties,
)
