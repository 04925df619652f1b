import type { FieldProblem } from '../api-contract/errors.ts'
import type { PaymentBody } from '../api-contract/types.ts'
import { containsPan, maskPropertyName } from '../domain/card.ts'
import { containsCardNumber } from '../domain/card-number-detection.ts'
import type { PaymentData } from '../domain/payment-data.ts'
import { generateTokenId } from '../runtime/token-id.ts'

const omitIfEmpty = <Value extends object>(value: Value): Value | undefined =>
  Object.values(value).some((each) => each !== undefined) ? value : undefined

/** Undefined if `body` has none. Texts for the issuer are normalized, as in `normalizeFields`. */
export function parsePaymentData(body: PaymentBody): PaymentData | undefined {
  const { credencial, direccion, autenticacion3ds, metadatos } = body
  const tokenId = 'token' in credencial ? credencial.token : undefined
  return omitIfEmpty({
    channel: body.canal ?? undefined,
    installments: body.cuotas ?? undefined,
    descriptor: body.descriptor?.normalize(),
    address: direccion
      ? omitIfEmpty({ street: direccion.calle?.normalize(), postalCode: direccion.codigoPostal?.normalize() })
      : undefined,
    threeDSecure: autenticacion3ds
      ? omitIfEmpty({
          version: autenticacion3ds.version ?? undefined,
          eci: autenticacion3ds.eci ?? undefined,
          transactionId: autenticacion3ds.idTransaccion ?? undefined,
        })
      : undefined,
    initiator: body.iniciador ?? undefined,
    isRecurring: body.recurrencia || undefined,
    tokenId,
    newTokenId: body.guardarTarjeta && tokenId === undefined ? generateTokenId() : undefined,
    metadata: metadatos ?? undefined,
  })
}

/** `data` is stored in clear, so none of its texts may contain `pan` or any other card number. */
export function findCardNumbers(data: PaymentData, pan: string | undefined): FieldProblem[] {
  const hasCardNumber = (text: string | undefined): boolean =>
    text !== undefined && (containsCardNumber(text) || (pan !== undefined && containsPan(text, pan)))
  const texts = [
    ['descriptor', data.descriptor],
    ['direccion.calle', data.address?.street],
    ['direccion.codigoPostal', data.address?.postalCode],
    ['autenticacion3ds.idTransaccion', data.threeDSecure?.transactionId],
    ...Object.entries(data.metadata ?? {}).flatMap(([key, value]): [string, string][] => [
      ['metadatos', key],
      [hasCardNumber(key) ? 'metadatos' : `metadatos.${maskPropertyName(key)}`, value],
    ]),
  ] as const
  const names = new Set(texts.filter(([, text]) => hasCardNumber(text)).map(([campo]) => campo))
  const mensaje = 'se guarda en claro: no puede contener un número de tarjeta'
  return [...names].map((campo) => ({ campo, mensaje }))
}
