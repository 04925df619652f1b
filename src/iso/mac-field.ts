import { encode, encodeField } from './codec/encode.ts'
import { countValueBytes, type Field } from './codec/field.ts'
import { splitFields } from './codec/scan-message.ts'
import { SignedMessage } from './derived-messages.ts'
import type { Dialect } from './dialect/dialect.ts'
import { EncodeError } from './errors.ts'
import type { Message } from './message.ts'
import { getMessageClass } from './mti.ts'

export interface MacLayout {
  /** In bytes. */
  readonly length: number
  /** With `hex`, a binary field holds the MAC's hex digits as ASCII. A text field always holds hex digits. */
  readonly encoding?: 'binary' | 'hex' | undefined
  /** If set, the MAC input is these fields as on the wire, in this order. 0 is the MTI. */
  readonly fields?: readonly number[] | undefined
  /** Whether network management messages have a MAC. */
  readonly networkManagement?: boolean | undefined
}

export interface ReceivedMac {
  /** The bytes that `mac` covers. */
  input: Buffer
  mac: Buffer
}

/** The last field of each bitmap. */
const macFieldNumbers = [64, 128, 192]

function getLastFieldNumber({ fields }: Message, maxFieldNumber: number): number {
  let number = maxFieldNumber
  while (number > 1 && fields[number] === undefined) number--
  return number
}

export function omitMacFields(message: Message): Message {
  if (macFieldNumbers.every((number) => message.fields[number] === undefined)) return message
  const fields = { ...message.fields }
  for (const number of macFieldNumbers) if (number in fields) delete fields[number]
  return { mti: message.mti, fields }
}

/** Where one dialect's messages carry their MAC, and which bytes it covers. */
export class MacField {
  readonly #dialect: Dialect
  readonly #layout: MacLayout
  readonly #placeholders = new Map<Field, string>()

  constructor(dialect: Dialect, layout: MacLayout) {
    this.#dialect = dialect
    this.#layout = layout
  }

  isRequired(mti: string): boolean {
    return this.#layout.networkManagement === true || getMessageClass(mti) !== 'networkManagement'
  }

  /** If false, the MAC of a response can also be valid for its request. */
  get coversMti(): boolean {
    return this.#layout.fields?.includes(0) ?? true
  }

  /** Throws EncodeError unless the MAC fits the last field of each bitmap that the dialect's messages can have. */
  assertFitsDialect(): void {
    for (const { number } of this.#dialect.fields.filter((field) => field !== undefined)) {
      const { field, placeholder } = this.#selectField(number)
      encodeField(field, placeholder)
    }
  }

  /** A copy of `message` whose only MAC field holds zeros. Throws EncodeError if the dialect lacks that field. */
  addPlaceholder(message: Message): Message {
    return this.#prepare(message).prepared
  }

  /** The MAC input of an outgoing `message`, and a function that completes the message. Throws EncodeError. */
  prepareMessage(message: Message): { input: Buffer; insertMac(mac: Buffer): SignedMessage } {
    const { prepared, field } = this.#prepare(message)
    const bytes = encode(this.#dialect, prepared)
    return {
      input: this.#selectInput(prepared, bytes, field),
      insertMac: (mac) => {
        const value = this.#formatMac(mac, field)
        const encodedMac = encodeField(field, value)
        bytes.set(encodedMac, bytes.length - encodedMac.length)
        prepared.fields[field.number] = value
        return new SignedMessage(prepared, bytes)
      },
    }
  }

  /** Undefined unless the last field of `message` is a MAC, since a later field would not be authenticated. */
  readMac(message: Message, bytes: Buffer): ReceivedMac | undefined {
    const number = getLastFieldNumber(message, this.#dialect.maxFieldNumber)
    const field = this.#dialect.fields[number]
    if (field === undefined || !macFieldNumbers.includes(number)) return undefined
    const value = message.fields[number] ?? ''
    const hex = this.#holdsAsciiHex(field) ? Buffer.from(value, 'hex').toString('latin1') : value
    const mac = Buffer.from(hex.slice(0, this.#layout.length * 2), 'hex')
    return { input: this.#selectInput(message, bytes, field), mac }
  }

  #prepare(message: Message): { prepared: Message; field: Field } {
    const unsigned = omitMacFields(message)
    const prepared = unsigned === message ? { mti: message.mti, fields: { ...message.fields } } : unsigned
    const { field, placeholder } = this.#selectField(
      getLastFieldNumber(prepared, this.#dialect.maxFieldNumber),
    )
    prepared.fields[field.number] = placeholder
    return { prepared, field }
  }

  /** The MAC field of a message whose last other field is `lastNumber`, and its value for a MAC of zeros. */
  #selectField(lastNumber: number): { field: Field; placeholder: string } {
    const { secondaryBitmap, fields, name } = this.#dialect
    const number = Math.max(secondaryBitmap === 'when-needed' ? 64 : 128, Math.ceil(lastNumber / 64) * 64)
    const field = fields[number]
    if (field === undefined) throw new EncodeError(number, `holds the MAC, but is not in dialect ${name}`)
    const placeholder = this.#placeholders.getOrInsertComputed(field, () =>
      this.#formatMac(Buffer.alloc(this.#layout.length), field),
    )
    return { field, placeholder }
  }

  #selectInput({ fields }: Message, bytes: Buffer, macField: Field): Buffer {
    const numbers = this.#layout.fields
    if (numbers === undefined) {
      const macSize = macField.prefixBytes + countValueBytes(macField, fields[macField.number]?.length ?? 0)
      return bytes.subarray(0, -macSize)
    }
    // Not encoded again from their values, which lack the sender's BCD filler and hex case.
    const bytesByNumber = splitFields(this.#dialect, bytes)
    return Buffer.concat(numbers.flatMap((number) => bytesByNumber.get(number) ?? []))
  }

  /** A MAC that is shorter than a fixed-length field is followed by zeros. */
  #formatMac(mac: Buffer, field: Field): string {
    const isAscii = this.#holdsAsciiHex(field)
    const digitCount = field.prefix > 0 ? 0 : field.characters / (isAscii ? 2 : 1)
    const hex = mac.toString('hex').toUpperCase().padEnd(digitCount, '0')
    return isAscii ? Buffer.from(hex).toString('hex') : hex
  }

  #holdsAsciiHex({ type }: Field): boolean {
    return type === 'b' && this.#layout.encoding === 'hex'
  }
}
