import {
  type ApiError,
  createFieldError,
  createValidationError,
  type FieldProblem,
} from '../api-contract/errors.ts'
import { panInTextMessage } from '../api-contract/request-errors.ts'
import { instantHint } from '../api-contract/schemas.ts'
import type { CaptureBody, PaymentBody, ReversalBody, TokenBody } from '../api-contract/types.ts'
import { type Card, containsPan, isValidPan, maskPropertyName, redactCardNumbers } from '../domain/card.ts'
import { isRequestError, type RequestError } from '../domain/errors.ts'
import { findCurrency, getExponent, noCurrency, parseAmount } from '../domain/money.ts'
import type { Command, PaymentService, RequestContext } from '../gateway/payment-service.ts'
import { maskPan } from '../iso/masking/mask.ts'
import type { Fields } from '../iso/message.ts'
import { isPrivateField } from '../profiles/raw-iso-fields.ts'
import { canonicalizeRequest, maskPansInText } from './fingerprint-input.ts'
import { parseInstant } from './list-query.ts'
import { findCardNumbers, parsePaymentData } from './payment-data.ts'

/** RFC 3339 cannot state a later time in UTC. */
const maxInstantMs = Date.UTC(10_000, 0) - 1

// Each function builds the command for a JSON body that has passed its schema.

export function buildPaymentCommand(
  payments: PaymentService,
  { key }: RequestContext,
  body: PaymentBody,
): Command | ApiError {
  const { credencial, campos, autenticacion3ds, referenciaCliente, referenciaTasa } = body
  const problems: FieldProblem[] = []
  const addProblem = (campo: string, mensaje: string): void => void problems.push({ campo, mensaje })

  const hasNoCurrency = body.operacion === 'VERIFICACION' && body.moneda === undefined
  const currency = hasNoCurrency ? { code: noCurrency } : findCurrency(body.moneda ?? '')
  const amountMinor = parsePaymentAmount(body, currency?.code)
  const expiresAtMs = body.venceEn == null ? undefined : parseInstant(body.venceEn)
  if (body.venceEn != null && body.operacion !== 'PREAUTORIZACION')
    addProblem('venceEn', 'solo vence una PREAUTORIZACION')
  else if (body.venceEn != null && (expiresAtMs ?? Infinity) > maxInstantMs)
    addProblem('venceEn', `envía ${instantHint}`)
  const card = 'token' in credencial ? undefined : parseCard(credencial)
  const paymentData = parsePaymentData(body)
  if (currency === undefined) addProblem('moneda', 'envía un código ISO 4217 vigente, como "928" o "USD"')
  if (typeof amountMinor === 'string') addProblem('monto', amountMinor)
  if (card)
    problems.push(...findCardProblems(card, { 'Idempotency-Key': key, referenciaCliente, referenciaTasa }))
  if (paymentData) problems.push(...findCardNumbers(paymentData, card?.pan))
  const withoutCvv = campos ? payments.omitCvvFields(campos) : {}
  for (const [number, value] of Object.entries(campos ?? {})) {
    if (!isPrivateField(number)) {
      addProblem(
        formatFieldName(number),
        'aquí solo van campos privados (46 a 48, 56 a 63, 104 a 127); usa /v1/iso',
      )
    } else if (credencial.cvv && withoutCvv[Number(number)] !== value) {
      addProblem(
        formatFieldName(number),
        'el CVV o el criptograma viaja en ese campo: envía credencial.cvv o el campo, no ambos',
      )
    }
  }
  if (problems.length > 0 || currency === undefined || typeof amountMinor !== 'number')
    return createValidationError(problems)

  const canonicalizeWithPan = (panText: string | undefined): string =>
    canonicalizeRequest('authorizations', {
      ...body,
      credencial: card ? { pan: panText, vencimiento: card.expiry } : { token: paymentData?.tokenId },
      ...(autenticacion3ds && { autenticacion3ds: { ...autenticacion3ds, criptograma: undefined } }),
      // A retry that only adds or drops the CVV's field is the same request.
      campos: campos && Object.keys(withoutCvv).length > 0 ? withoutCvv : undefined,
    })
  const fingerprintInput = canonicalizeWithPan(card && maskPan(card.pan))
  return {
    kind: body.operacion,
    fingerprintInput: campos ? maskPansInText(fingerprintInput, card?.pan) : fingerprintInput,
    getFormat1FingerprintInput: () => canonicalizeWithPan('pan' in credencial ? credencial.pan : undefined),
    card,
    paymentData,
    cryptogram: autenticacion3ds?.criptograma ?? undefined,
    cvv: credencial.cvv ?? undefined,
    terminalId: body.terminal ?? undefined,
    privateFields: campos ? normalizeFields(campos) : undefined,
    amountMinor,
    currency: currency.code,
    expiresAtMs,
    acceptsPartial: body.aceptaParcial === true,
    reference: referenciaCliente ?? undefined,
    rateReference: referenciaTasa ?? undefined,
  }
}

export async function buildFollowUpCommand(
  payments: PaymentService,
  context: RequestContext,
  kind: 'CAPTURA' | 'DEVOLUCION' | 'INCREMENTO',
  target: string,
  body: CaptureBody,
): Promise<Command | ApiError | RequestError> {
  const fingerprintInput = canonicalizeRequest(`${kind}/${target}`, {
    ...body,
    final: body.final === false ? false : undefined,
  })
  const command: Command = {
    kind,
    fingerprintInput,
    getFormat1FingerprintInput: () => fingerprintInput,
    target,
    isNonFinalCapture: body.final === false,
  }
  return body.monto === undefined ? command : addAmount(payments, context, { ...command, target }, body.monto)
}

/** The exponent of `monto` is that of the original's currency. */
async function addAmount(
  payments: PaymentService,
  { client }: RequestContext,
  command: Command & { target: string },
  monto: string,
): Promise<Command | ApiError | RequestError> {
  const original = await payments.findOperation(client, command.target)
  if (isRequestError(original))
    return original.error === 'not_found' ? { ...command, target: original } : original
  const amountMinor = parseRequestedAmount(monto, original.currency)
  if (typeof amountMinor === 'string') return createFieldError('monto', amountMinor)
  return command.kind === 'REVERSO' ? { ...command, release: { amountMinor } } : { ...command, amountMinor }
}

export function buildReversalCommand(
  payments: PaymentService,
  context: RequestContext,
  target: string,
  body: ReversalBody,
): Command | Promise<Command | ApiError | RequestError> {
  const { monto, ...rest } = body
  const unmaskedInput = canonicalizeRequest(`REVERSO/${target}`, rest)
  const command: Command & { target: string } = {
    kind: 'REVERSO',
    // `monto` stays outside the masking, which could take a long one for a PAN.
    fingerprintInput: maskPansInText(unmaskedInput, undefined) + (monto ?? ''),
    getFormat1FingerprintInput: () => unmaskedInput,
    target,
    reasonText: body.motivo ? redactCardNumbers(body.motivo.replace(/\p{Cc}+/gu, ' ')) : undefined,
  }
  return monto === undefined ? command : addAmount(payments, context, command, monto)
}

export const parseCard = ({ pan, vencimiento }: TokenBody['credencial']): Card => ({
  pan: pan.replace(/[\s-]/g, ''),
  expiry: vencimiento,
})

export function findCardProblems(
  { pan }: Card,
  texts: Record<string, string | null | undefined>,
): FieldProblem[] {
  return isValidPan(pan)
    ? findTextsWithPan(pan, texts)
    : [{ campo: 'credencial.pan', mensaje: 'envía de 12 a 19 dígitos que cumplan Luhn' }]
}

/** `texts` are stored in clear, so none may contain `pan`. */
export function findTextsWithPan(
  pan: string,
  texts: Record<string, string | null | undefined>,
): FieldProblem[] {
  return Object.keys(texts)
    .filter((campo) => containsPan(texts[campo] ?? '', pan))
    .map((campo) => ({ campo, mensaje: panInTextMessage }))
}

/** Some keyboards type "ñ" as "n" and a combining tilde, which Latin-1 can carry only as one character. */
export const normalizeFields = (campos: Record<string, string>): Fields =>
  Object.fromEntries(Object.entries(campos).map(([number, value]) => [number, value.normalize()]))

export const formatFieldName = (key: string): string => `campos.${maskPropertyName(key)}`

/** Undefined if `currency` is, since `monto` cannot be read without its exponent. */
function parsePaymentAmount(
  { operacion, monto }: PaymentBody,
  currency: string | undefined,
): number | string | undefined {
  if (operacion === 'VERIFICACION') return monto === undefined ? 0 : 'una VERIFICACION no lleva monto'
  if (monto === undefined) return 'falta; envía un decimal entre comillas, como "1250.00"'
  return currency === undefined ? undefined : parseRequestedAmount(monto, currency)
}

/** Returns minor units, or the message for an invalid `monto`. */
function parseRequestedAmount(monto: string, currency: string): number | string {
  const exponent = getExponent(currency)
  const amountMinor = parseAmount(monto, exponent)
  if (amountMinor === 0) return 'envía un monto mayor que cero'
  if (typeof amountMinor === 'number') return amountMinor
  if (amountMinor === 'too_large') return `envía como máximo ${12 - exponent} dígitos enteros`
  return `esta moneda tiene ${exponent} decimales: envía algo como "${(1250).toFixed(exponent)}"`
}
