import { findFieldSpec, getPathValue, normalizePath } from '../../iso/composite/index.ts'
import type { Fields } from '../../iso/message.ts'
import { ProfileError, type ProfileSettings, type ResponseValueName } from '../settings.ts'
import { isOverlapping } from './compile-messages.ts'
import { compileTemplate, type Render, WidthError } from './template.ts'

/** Compiles `response[name]`, whose placeholders are field paths. Requests have card data at `cardPaths`. */
export function compileResponseTemplate(
  name: ResponseValueName,
  { dialect, response }: ProfileSettings,
  cardPaths: readonly string[],
): Render<Fields> {
  const template = response[name]
  if (template === undefined || (template.definition === null && name !== 'code')) return () => undefined
  const { origin } = template
  if (template.definition === null)
    throw new ProfileError(
      origin,
      'cannot be null, since every response would be indeterminate; name a field, as in "{39}"',
    )
  let readsField = false
  const render = compileTemplate<Fields>(template, (writtenPath, isCondition) => {
    const path = normalizePath(dialect, writtenPath)
    const spec = findFieldSpec(dialect, path)
    if (spec === undefined && !origin.isBuiltIn)
      throw new ProfileError(
        origin,
        `uses {${writtenPath}}, which is not a field of dialect ${dialect.name}; name a field, as in "{37}"`,
      )
    const isCardData = spec?.isSensitive || cardPaths.some((cardPath) => isOverlapping(path, cardPath))
    if (isCardData && !isCondition)
      throw new ProfileError(
        origin,
        `uses {${writtenPath}}, which would store card data; name a field or subfield without it`,
      )
    readsField = true
    const number = path.includes('.') ? undefined : Number(path)
    return {
      type: spec?.type === 'n' ? 'digits' : 'text',
      read: (fields) => (number ? fields[number] : getPathValue(dialect, fields, path)),
    }
  })
  if (!readsField)
    throw new ProfileError(
      origin,
      'reads no field, so every response would have the same value; put the field in braces and quotes, as in "{37}"',
    )
  return origin.isBuiltIn ? render : withWidthFallback(name, render)
}

/** A value that is longer than its width is absent. An absent amount or currency matches the request, so those are invalid instead. */
function withWidthFallback(name: ResponseValueName, render: Render<Fields>): Render<Fields> {
  const fallback = name === 'amount' || name === 'currency' ? '?' : undefined
  return (fields) => {
    try {
      return render(fields)
    } catch (error) {
      if (error instanceof WidthError) return fallback
      throw error
    }
  }
}
