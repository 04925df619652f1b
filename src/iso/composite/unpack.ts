import { decodeField } from '../codec/decode-field.ts'
import type { Field } from '../codec/field.ts'
import { parseFlatTlv } from '../codec/tlv.ts'
import { DecodeError, formatUnsupportedClass } from '../errors.ts'
import { findSubfield, normalizeTag } from './tags.ts'
import { type Composite, type Element, type FieldNode, type TlvLayout, untaggedTag } from './types.ts'

/**
 * Splits `value` into the direct subfields of `node`, in wire order.
 * Malformed content throws a DecodeError whose offset counts from the start of `value`.
 */
export function unpackComposite(node: FieldNode, composite: Composite, value: string): Element[] {
  if (value === '') return []
  const isBinary = node.field.type === 'b'
  const reader = new CompositeReader(node, composite, Buffer.from(value, isBinary ? 'hex' : 'latin1'))
  return reader.readElements(value, isBinary)
}

/** As `unpackComposite`, but undefined if `node` is not a composite or `value` is malformed. */
export function tryUnpackComposite(node: FieldNode, value: string): Element[] | undefined {
  try {
    return node.composite && unpackComposite(node, node.composite, value)
  } catch (error) {
    if (error instanceof DecodeError) return undefined
    throw error
  }
}

class CompositeReader {
  readonly #fieldNumber: number
  readonly #composite: Composite
  readonly #bytes: Buffer
  readonly #elements: Element[] = []
  #offset = 0

  constructor(node: FieldNode, composite: Composite, bytes: Buffer) {
    this.#fieldNumber = node.field.number
    this.#composite = composite
    this.#bytes = bytes
  }

  readElements(value: string, isBinary: boolean): Element[] {
    // Buffer.from silently drops invalid hex and the high byte of a character.
    const isLossless = isBinary ? this.#bytes.length * 2 === value.length : !/[\u0100-\uffff]/.test(value)
    if (!isLossless) throw this.#createError(`is not ${isBinary ? 'hex' : 'Latin-1'}`)
    const { layout } = this.#composite
    if (layout.kind === 'bitmap') this.#readBitmapped(layout.bitmap, layout.isExtended)
    else if (layout.kind === 'tlv') this.#readTlv(layout)
    else if (layout.kind === 'ber-tlv') this.#readBerTlv()
    else if (layout.kind === 'tokens') this.#readTokens()
    else this.#readPositional()
    if (this.#hasRemainingBytes()) throw this.#createError('has bytes after its last subfield')
    return this.#elements
  }

  #readPositional(): void {
    const { subfields, unsupportedClasses } = this.#composite
    const tags = [...subfields.keys(), ...unsupportedClasses.keys()].sort((a, b) => Number(a) - Number(b))
    for (const tag of tags) if (this.#hasRemainingBytes()) this.#readSubfield(tag)
  }

  #readBitmapped(bitmapField: Field, isExtended: boolean): void {
    let bitmap = Buffer.from(this.#readField(bitmapField), 'hex')
    if (isExtended && bitmap.readUInt8(0) >= 0x80)
      bitmap = Buffer.concat([bitmap, Buffer.from(this.#readField(bitmapField), 'hex')])
    for (let index = isExtended ? 1 : 0; index < bitmap.length * 8; index++) {
      if (bitmap.readUInt8(index >> 3) & (0x80 >> (index & 7))) this.#readSubfield(String(index + 1))
    }
  }

  #readTlv(layout: TlvLayout): void {
    if (layout.untaggedKey !== undefined) this.#readSubfield(untaggedTag)
    while (this.#hasRemainingBytes()) {
      const leadingLength = layout.isLengthFirst ? this.#readField(layout.length) : undefined
      const tag = this.#readField(layout.tag)
      const length = leadingLength ?? this.#readField(layout.length)
      if (normalizeTag(layout, tag) !== tag) throw this.#createError('has a tag that is not alphanumeric')
      const byteCount = Number.parseInt(length, layout.length.type === 'b' ? 16 : 10) - layout.lengthOffset
      this.#addElement(tag, this.#readBytes(byteCount))
    }
  }

  #readBerTlv(): void {
    for (const { tag, value } of parseFlatTlv(this.#bytes, this.#fieldNumber)) {
      this.#addElement(tag, Buffer.from(value, 'hex'))
    }
    this.#offset = this.#bytes.length
  }

  /** The header token holds a token count and a total length, and both include the header itself. */
  #readTokens(): void {
    const [, tokenCount, totalLength] = this.#readTokenHeader(/^& (\d{5})(\d{5})$/, 12)
    while (this.#hasRemainingBytes()) {
      const [, tag, length] = this.#readTokenHeader(/^! ([\dA-Z]{2})(\d{5}) $/, 10)
      this.#addElement(tag as string, this.#readBytes(Number(length)))
    }
    if (Number(tokenCount) !== this.#elements.length + 1 || Number(totalLength) !== this.#bytes.length)
      throw this.#createError('has a token count or total length that does not match its tokens')
  }

  #readTokenHeader(pattern: RegExp, byteCount: number): RegExpExecArray {
    const match = pattern.exec(this.#readBytes(byteCount).toString('latin1'))
    if (!match) throw this.#createError('has an invalid token header')
    return match
  }

  /** Reads a subfield that has a fixed length, has its own prefix, or extends to the end of the field. */
  #readSubfield(tag: string): void {
    const { field, hasImplicitLength } = this.#requireSubfield(tag)
    if (hasImplicitLength) this.#addElement(tag, this.#readBytes(this.#bytes.length - this.#offset))
    else this.#elements.push({ tag, value: this.#readField(field) })
  }

  /** Decodes a subfield that occupies exactly `content`. */
  #addElement(tag: string, content: Buffer): void {
    const { field } = this.#requireSubfield(tag)
    const bytes = Buffer.concat([Buffer.alloc(field.prefixBytes), content])
    if (field.prefixBytes > 0) bytes.writeUIntBE(content.length, 0, field.prefixBytes)
    try {
      const { value, endOffset } = decodeField(field, bytes, 0)
      if (endOffset < bytes.length) throw this.#createError('exceeds its fixed length')
      this.#elements.push({ tag, value })
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error
      throw this.#createError(`has a subfield ${tag} that ${error.problem}`)
    }
  }

  #requireSubfield(tag: string): FieldNode {
    const subfield = findSubfield(this.#composite, tag)
    if (subfield) return subfield
    const className = this.#composite.unsupportedClasses.get(tag)
    const problem = className ? formatUnsupportedClass(className) : 'is not in the dialect'
    throw this.#createError(`has a subfield ${tag} that ${problem}`)
  }

  #readField(field: Field): string {
    const { value, endOffset } = decodeField(field, this.#bytes, this.#offset)
    this.#offset = endOffset
    return value
  }

  #readBytes(byteCount: number): Buffer {
    if (byteCount < 0 || this.#offset + byteCount > this.#bytes.length)
      throw this.#createError('has a subfield length that does not fit the field')
    this.#offset += byteCount
    return this.#bytes.subarray(this.#offset - byteCount, this.#offset)
  }

  #hasRemainingBytes(): boolean {
    return this.#offset < this.#bytes.length
  }

  #createError(problem: string): DecodeError {
    return new DecodeError(this.#fieldNumber, this.#offset, problem)
  }
}
