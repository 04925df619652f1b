import Type from 'typebox'
import { webhookEventTypes } from '../domain/webhook-events.ts'
import { ListQuery, Page } from './list-schemas.ts'
import { OperationView } from './response-schemas.ts'
import {
  allowNull,
  createEnumSchema,
  createStringSchema,
  dateTimeSchema,
  noAdditionalProperties,
} from './schema-builders.ts'

export const Notice = Type.Object(
  {
    id: createStringSchema('The same on every delivery'),
    tipo: createEnumSchema(webhookEventTypes, 'The event type'),
    creadoEn: dateTimeSchema,
    datos: OperationView,
  },
  noAdditionalProperties,
)

const deliveryStates = ['PENDIENTE', 'ENTREGADO'] as const

export const WebhookEventView = Type.Object(
  {
    ...Notice.properties,
    entrega: Type.Object(
      {
        estado: createEnumSchema(deliveryStates, 'PENDIENTE until your endpoint responds with 2xx'),
        intentos: Type.Integer({ description: 'Delivery attempts since the event was last queued' }),
        ultimoCodigoHttp: allowNull(
          Type.Integer({ description: "Your endpoint's last status, if it responded" }),
        ),
        entregadoEn: allowNull(dateTimeSchema),
      },
      noAdditionalProperties,
    ),
  },
  noAdditionalProperties,
)

export const EventQuery = Type.Object(
  {
    tipo: Type.Optional(createEnumSchema(webhookEventTypes, 'Events of this type')),
    estado: Type.Optional(createEnumSchema(deliveryStates, 'Events in this delivery state')),
    cursor: ListQuery.properties.cursor,
    limite: ListQuery.properties.limite,
  },
  noAdditionalProperties,
)

export const EventPage = Type.Object(
  { datos: Type.Array(WebhookEventView), siguiente: Page.properties.siguiente },
  noAdditionalProperties,
)

export const RedeliveryBody = Type.Object({}, noAdditionalProperties)
