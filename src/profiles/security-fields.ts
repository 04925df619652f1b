import { blockLengths } from '../crypto/block-cipher.ts'
import type { PinBlockFormat } from '../crypto/pin-block.ts'
import { type Message, replyTo } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import { translateResponseCode } from './editions/response-codes.ts'
import { getEdition, networkCodeFields } from './editions/translate.ts'
import type { RequestDetails } from './host-profile.ts'

// The fields that carry PIN blocks and keys.

export const pinBlockField = 52
const securityControlField = 53

export const readTerminalId = ({ fields }: Message): string | undefined => fields[41]?.trim() || undefined

export const readKsn = ({ fields }: Message, ksnField: number | undefined): string | undefined =>
  ksnField === undefined ? undefined : fields[ksnField]?.trim()

export function omitField(message: Message, number: number | undefined): Message {
  if (number === undefined || message.fields[number] === undefined) return message
  // Rest destructuring converts every field number to a string.
  const fields = { ...message.fields }
  delete fields[number]
  return { mti: message.mti, fields }
}

/** `details` without the inbound fields that describe the sender's PIN key and format: the KSN and DE53. */
export function omitPinKeyFields(details: RequestDetails, ksnField: number | undefined): RequestDetails {
  const { inbound } = details
  if (!inbound) return details
  const message = omitField(omitField(inbound.message, ksnField), securityControlField)
  return { ...details, inbound: { ...inbound, message } }
}

function withPinField({ mti, fields }: Message, hex: string): Message {
  const copy = { ...fields }
  copy[pinBlockField] = hex
  return { mti, fields: copy }
}

export const withPinBlock = (message: Message, pinBlock: Buffer): Message =>
  withPinField(message, pinBlock.toString('hex').toUpperCase())

const zeroBlocks = { aes: '00'.repeat(blockLengths.aes), tdes: '00'.repeat(blockLengths.tdes) }

/** `message` with a PIN block of zeros, in the size of `format`. */
export const withPinPlaceholder = (message: Message, format: PinBlockFormat): Message =>
  withPinField(message, format === 4 ? zeroBlocks.aes : zeroBlocks.tdes)

export interface KeyExchangeLayout {
  /** The value of `codeField` that identifies a key exchange. */
  readonly code: string
  readonly codeField: number
  /** The field that holds the key. */
  readonly field: number
}

export const keyExchangeDefaults = {
  1987: { code: '101', codeField: networkCodeFields[1987], field: 125 },
  1993: { code: '811', codeField: networkCodeFields[1993], field: 125 },
} as const satisfies Record<number, KeyExchangeLayout>

export const isKeyExchange = ({ mti, fields }: Message, { code, codeField }: KeyExchangeLayout): boolean =>
  getMessageClass(mti) === 'networkManagement' && fields[codeField] === code

/** A key request differs from `echo` only in its code. */
export const buildKeyRequest = (echo: Message, { code, codeField }: KeyExchangeLayout): Message => ({
  mti: echo.mti,
  fields: { ...echo.fields, [codeField]: code },
})

/** The response to `request` with the 1987 response code `code`, translated to the edition of `request`. */
export const buildRejection = (request: Message, code: string): Message =>
  replyTo(request, { 39: translateResponseCode(code, getEdition(request.mti)) })

export const buildAcceptance = (request: Message, code: string, fields = {}): Message =>
  replyTo(request, { ...fields, 39: code })
