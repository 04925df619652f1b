import { parseTlv, type Tlv } from '../../iso/codec/tlv.ts'
import { expandFields, findFieldNode, getPathValue } from '../../iso/composite/read-paths.ts'
import type { Composite, FieldNode } from '../../iso/composite/types.ts'
import { unpackComposite } from '../../iso/composite/unpack.ts'
import type { Dialect } from '../../iso/dialect/dialect.ts'
import { DecodeError } from '../../iso/errors.ts'
import { nonSensitiveTags, sensitiveTags } from '../../iso/masking/emv-tags.ts'
import { createFieldMasker, maskedValue, maskPan } from '../../iso/masking/mask.ts'
import type { Message } from '../../iso/message.ts'
import { isRepeat } from '../../iso/mti.ts'

export interface ViewOptions {
  json?: boolean
  unmasked?: boolean
  /** Further fields or subfields to mask: those in which a profile puts card data. */
  maskedPaths?: readonly string[] | undefined
}

type Row = [field: string, name: string, value: string]

export function formatMessage(dialect: Dialect, message: Message, options: ViewOptions): string {
  const { mti } = message
  const { json = false, unmasked = false } = options
  const fields = unmasked
    ? expandFields(dialect, message.fields)
    : createFieldMasker(dialect, options.maskedPaths)(message.fields)
  if (json) return escapeControls(JSON.stringify({ mti, fields }))

  const rows: Row[] = [['MTI', describeMti(mti), mti]]
  // An object lists integer keys before paths, so subfields are sorted back to their field's position.
  const entries = Object.entries(fields).sort(([a], [b]) => Number.parseInt(a, 10) - Number.parseInt(b, 10))
  for (const [path, value] of entries) {
    const node = findFieldNode(dialect, path)
    // Quotes show where padding begins and ends.
    rows.push([path, node?.field.name ?? '', value === '' || value !== value.trim() ? `"${value}"` : value])
    if (node?.composite)
      rows.push(...buildCompositeErrorRows(node, node.composite, getPathValue(dialect, message.fields, path)))
    else if (path === '55')
      rows.push(...buildChipRows(message.fields[55] as string, node?.field.type === 'b', unmasked))
  }
  const getColumnWidth = (column: 0 | 1): number =>
    rows.reduce((widest, row) => Math.max(widest, row[column].length), 0)
  const [fieldWidth, nameWidth] = [getColumnWidth(0), getColumnWidth(1)]
  const lines = rows.map(
    ([field, name, value]) => `${field.padEnd(fieldWidth)}  ${name.padEnd(nameWidth)}  ${value}`,
  )
  return lines.map((line) => escapeControls(line.trimEnd())).join('\n')
}

const classes =
  'Reserved,Authorization,Financial,File action,Reversal,Reconciliation,Administrative,Fee collection,Network management,Reserved'.split(
    ',',
  )
const functions = ['request', 'response', 'advice', 'advice response', 'notification']

function describeMti(mti: string): string {
  const kind = `${classes[Number(mti[1])]} ${functions[Number(mti[2])] ?? 'message'}`
  return isRepeat(mti) ? `${kind}, repeated` : kind
}

/** Explains why a composite is shown without its subfields. */
function buildCompositeErrorRows(node: FieldNode, composite: Composite, value = ''): Row[] {
  try {
    unpackComposite(node, composite, value)
    return []
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error
    return [['', 'Invalid subfields', error.message]]
  }
}

/** A dialect that calls DE55 text carries the same objects, as hex or as raw bytes. */
function buildChipRows(value: string, isBinary: boolean, unmasked: boolean): Row[] {
  const isHex = isBinary || /^(?:[\dA-F]{2})*$/i.test(value)
  try {
    return buildTagRows(parseTlv(Buffer.from(value, isHex ? 'hex' : 'latin1')), '  ', unmasked)
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error
    return [['', 'Not BER-TLV', error.message]]
  }
}

function buildTagRows(objects: Tlv[], indent: string, unmasked: boolean): Row[] {
  return objects.flatMap(({ tag, value, children }): Row[] => {
    const name = nonSensitiveTags[tag] ?? sensitiveTags[tag] ?? (children ? 'Template' : 'Unknown tag')
    if (children) return [[indent + tag, name, ''], ...buildTagRows(children, `${indent}  `, unmasked)]
    if (unmasked || tag in nonSensitiveTags) return [[indent + tag, name, value]]
    return [[indent + tag, name, tag === '5A' ? maskPan(value.replace(/F+$/, '')) : maskedValue]]
  })
}

/** Prevents terminal escape injection by a peer. The escapes are valid JSON. */
function escapeControls(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
