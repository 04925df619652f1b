import type { Dialect } from '../dialect/dialect.ts'
import { EncodeError } from '../errors.ts'
import type { Fields } from '../message.ts'
import { packComposite } from './pack.ts'
import { getValueFormat, type ValueFormat } from './padding.ts'
import { findSubfield, formatSubfieldPath, normalizeTag } from './tags.ts'
import type { Composite, Element, FieldNode, PathValues } from './types.ts'
import { tryUnpackComposite } from './unpack.ts'

export interface PathSpec extends ValueFormat {
  /** The whole value may be stored and logged. */
  readonly isStored: boolean
  /** The value is card data, or contains a subfield that is. */
  readonly isSensitive: boolean
}

export interface PathEntry {
  path: string
  /** Undefined if the dialect does not define `path`. */
  node: FieldNode | undefined
  value: string
}

export function findFieldNode(dialect: Dialect, path: string): FieldNode | undefined {
  const [fieldKey = '', ...keys] = path.split('.')
  let node = /^\d+$/.test(fieldKey) ? dialect.nodes[Number(fieldKey)] : undefined
  for (const key of keys)
    node = node?.composite && findSubfield(node.composite, normalizeTag(node.composite.layout, key))
  return node
}

/** The one spelling of `path` that `listPathEntries` uses, so that paths compare as text: `048.092` is `48.92`. */
export function normalizePath(dialect: Dialect, path: string): string {
  const [fieldKey = '', ...keys] = path.split('.')
  let normalizedPath = fieldKey.replace(/^0+(?=\d)/, '')
  let node = findFieldNode(dialect, fieldKey)
  for (const key of keys) {
    const tag = node?.composite && normalizeTag(node.composite.layout, key)
    node = node?.composite && findSubfield(node.composite, tag)
    normalizedPath = node ? formatSubfieldPath(normalizedPath, node, tag ?? key) : `${normalizedPath}.${key}`
  }
  return normalizedPath
}

/** An undeclared TLV tag has a variable-length, unstored spec. Any other undefined path has none. */
export function findFieldSpec(dialect: Dialect, path: string): PathSpec | undefined {
  const node = findFieldNode(dialect, path)
  return node && { ...getValueFormat(node), isStored: node.isStored, isSensitive: node.isSensitive }
}

/** The first value at `path`. Undefined if it is absent or an enclosing composite is malformed. */
export function getPathValue(dialect: Dialect, fields: Fields, path: string): string | undefined {
  if (!path.includes('.')) return fields[Number(path)]
  const [fieldKey, ...keys] = path.split('.')
  let node = dialect.nodes[Number(fieldKey)]
  let value = fields[Number(fieldKey)]
  for (const key of keys) {
    if (!node?.composite || value === undefined) return undefined
    const tag = normalizeTag(node.composite.layout, key)
    value = tryUnpackComposite(node, value)?.find((element) => element.tag === tag)?.value
    node = findSubfield(node.composite, tag)
  }
  return value
}

/**
 * The leaf values of `values`, in wire order. A composite remains one entry if path keys cannot reproduce it:
 * when it is empty or malformed, repeats a tag, or is not in canonical form.
 */
export function listPathEntries(dialect: Dialect, values: Fields | PathValues): PathEntry[] {
  return Object.entries(values).flatMap(([path, value]) =>
    value === undefined ? [] : expandEntry({ path, node: findFieldNode(dialect, path), value }),
  )
}

/** `fields` with path keys where the dialect defines subfields. `packPathValues` is the inverse. */
export function expandFields(dialect: Dialect, fields: Fields): PathValues {
  return Object.fromEntries(listPathEntries(dialect, fields).map(({ path, value }) => [path, value]))
}

function expandEntry(entry: PathEntry): PathEntry[] {
  const { path, node, value } = entry
  if (!node?.composite) return [entry]
  const { composite } = node
  const elements = tryUnpackComposite(node, value) ?? []
  const hasUniqueTags = new Set(elements.map(({ tag }) => tag)).size === elements.length
  if (elements.length === 0 || !hasUniqueTags || !isCanonical(node, composite, elements, value))
    return [entry]
  return elements.flatMap((element) => expandEntry(toPathEntry(composite, path, element)))
}

function isCanonical(node: FieldNode, composite: Composite, elements: Element[], value: string): boolean {
  try {
    const packedValue = packComposite(node, composite, String(node.field.number), elements)
    return packedValue === (node.field.type === 'b' ? value.toUpperCase() : value)
  } catch (error) {
    if (error instanceof EncodeError) return false
    throw error
  }
}

function toPathEntry(
  composite: Composite,
  parentPath: string,
  { tag, value }: Element,
): PathEntry & { node: FieldNode } {
  const node = findSubfield(composite, tag) as FieldNode
  return { path: formatSubfieldPath(parentPath, node, tag), node, value }
}

/** The values that may be stored: wholly stored fields by number, and stored subfields of the others by path. */
export function pickStoredValues(dialect: Dialect, fields: Fields): PathValues {
  const storedValues: PathValues = {}
  for (let number = dialect.maxFieldNumber; number > 1; number--) {
    const value = fields[number]
    if (value === undefined) continue
    const node = dialect.nodes[number]
    if (node?.isStored) storedValues[number] = value
    else if (node?.composite) collectStoredSubfields(storedValues, String(number), node, value)
  }
  return storedValues
}

function collectStoredSubfields(
  storedValues: PathValues,
  path: string,
  node: FieldNode,
  value: string,
): void {
  for (const element of tryUnpackComposite(node, value) ?? []) {
    const entry = toPathEntry(node.composite as Composite, path, element)
    if (entry.node.isStored) storedValues[entry.path] ??= entry.value
    else collectStoredSubfields(storedValues, entry.path, entry.node, entry.value)
  }
}
