import {
  findFieldSpec,
  getPathValue,
  normalizePath,
  type PathSpec,
  padValue,
  setPathValues,
} from '../../iso/composite/index.ts'
import { findFieldNode } from '../../iso/composite/read-paths.ts'
import type { Dialect } from '../../iso/dialect/dialect.ts'
import { EncodeError } from '../../iso/errors.ts'
import type { Fields } from '../../iso/message.ts'
import {
  type MessageDefinition,
  type MessageName,
  type Origin,
  ProfileError,
  type TemplateDefinition,
} from '../settings.ts'
import {
  findPlaceholder,
  listPlaceholderNames,
  type MessageContext,
  type MessagePlaceholder,
} from './placeholders.ts'
import { compileTemplate, type Render, WidthError } from './template.ts'

export interface FieldTemplate {
  readonly path: string
  /** Undefined for a subfield. */
  readonly number: number | undefined
  readonly spec: PathSpec
  readonly origin: Origin
  readonly replacesForwarded: boolean
  /** By name. Those that are only tested by a condition have `isCondition`. */
  readonly placeholders: readonly (MessagePlaceholder & {
    readonly name: string
    readonly isCondition: boolean
  })[]
  readonly render: Render<MessageContext>
}

/** A built-in profile's other fields are left out if the dialect lacks them. */
const essentialFields = new Set(['4', '7', '11', '24', '32', '37', '39', '56', '70', '90'])

/** A built-in profile's text for this field is left out if the dialect gives it a layout. */
const privateField = '60'

/** The compiled field templates of one message. */
export class MessageTemplate {
  readonly fieldTemplates: readonly FieldTemplate[]
  readonly #dialect: Dialect
  readonly #removals: readonly (readonly [path: string, value: undefined])[]

  constructor(name: MessageName, { fields, replace }: MessageDefinition, dialect: Dialect) {
    this.#dialect = dialect
    const entries = [...fields].filter(([path, { definition, origin }]) => {
      if (origin.isBuiltIn && path === privateField && findFieldNode(dialect, path)?.composite) return false
      const isOptional = definition === null || (origin.isBuiltIn && !essentialFields.has(path))
      return !isOptional || findFieldSpec(dialect, path) !== undefined
    })
    this.#removals = entries
      .filter(([, { definition }]) => definition === null)
      .map(([path]) => [path, undefined])
    this.fieldTemplates = entries
      .filter(([, { definition }]) => definition !== null)
      .map(([path, template]) => compileField(name, dialect, path, template, replace))
  }

  /** The paths whose templates use any of `placeholderNames`. */
  findPaths(placeholderNames: readonly string[]): string[] {
    return this.fieldTemplates
      .filter(({ placeholders }) => placeholders.some(({ name }) => placeholderNames.includes(name)))
      .map(({ path }) => path)
  }

  /** Completes `fields`, which holds the caller's own. A field in `skippedPaths` is not written. Throws EncodeError. */
  fillFields(fields: Fields, context: MessageContext, skippedPaths?: ReadonlySet<string>): Fields {
    if (this.#removals.length > 0) setPathValues(this.#dialect, fields, this.#removals)
    let subfieldValues: [string, string][] | undefined
    for (const template of this.fieldTemplates) {
      const { path, number } = template
      const current = number === undefined ? getPathValue(this.#dialect, fields, path) : fields[number]
      if ((current !== undefined && !template.replacesForwarded) || isSkipped(path, skippedPaths)) continue
      const value = renderField(template, context)
      if (value === undefined) continue
      if (number !== undefined) fields[number] = value
      else subfieldValues = [...(subfieldValues ?? []), [path, value]]
    }
    if (subfieldValues !== undefined) setPathValues(this.#dialect, fields, subfieldValues)
    return fields
  }
}

const isSkipped = (path: string, skippedPaths: ReadonlySet<string> | undefined): boolean =>
  skippedPaths?.values().some((skippedPath) => `${path}.`.startsWith(`${skippedPath}.`)) === true

function renderField({ path, spec, render }: FieldTemplate, context: MessageContext): string | undefined {
  try {
    const value = render(context)
    return value === undefined ? undefined : padValue(spec, value)
  } catch (error) {
    throw error instanceof WidthError ? new EncodeError(path, error.message) : error
  }
}

function compileField(
  message: MessageName,
  dialect: Dialect,
  path: string,
  template: TemplateDefinition,
  replace: readonly number[],
): FieldTemplate {
  const { origin } = template
  const spec = findFieldSpec(dialect, path)
  if (spec === undefined) {
    const fix = path.includes('.')
      ? `set dialect to a file that gives its layout, such as { extend: ${dialect.name}, fields: { ${Number.parseInt(path, 10)}: { layout: tlv, tlv: { tagSize: 2, lengthSize: 2 } } } }`
      : 'define it in the dialect'
    throw new ProfileError(origin, `is not in dialect ${dialect.name}; ${fix}, or set it to null`)
  }
  const placeholders: FieldTemplate['placeholders'][number][] = []
  const render = compileTemplate<MessageContext>(template, (name, isCondition) => {
    const placeholder = findPlaceholder(name, (storedPath) => normalizePath(dialect, storedPath))
    if (placeholder === undefined || !placeholder.messages.includes(message)) {
      const problem = placeholder
        ? `which has no value in the ${message} message`
        : 'which is not a placeholder'
      const storedValues = findPlaceholder('original.stan')?.messages.includes(message)
        ? ', original.request.N, original.response.N'
        : ''
      throw new ProfileError(
        origin,
        `uses {${name}}, ${problem}; use one of ${listPlaceholderNames(message).join(', ')}${storedValues}`,
      )
    }
    placeholders.push({ ...placeholder, name, isCondition })
    return placeholder
  })
  const insertsText = placeholders.some(
    ({ isCondition, storedValue }) => !isCondition && storedValue?.path !== path,
  )
  if (insertsText && findFieldNode(dialect, path)?.composite)
    throw new ProfileError(
      origin,
      `is a composite field, whose layout inserted text could break; name a subfield by path, as in ${path}.1`,
    )
  const fieldNumber = Number.parseInt(path, 10)
  const number = path.includes('.') ? undefined : fieldNumber
  return {
    path,
    number,
    spec,
    origin,
    replacesForwarded: replace.includes(fieldNumber),
    placeholders,
    render,
  }
}
