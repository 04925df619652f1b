import { ProfileError, type TemplateDefinition } from '../settings.ts'
import { normalizeValue, valuesByPlaceholder } from './enumerated-values.ts'

/** A named value. `type` decides how a width pads it: digits on the left with zeros, text on the right with spaces. */
export interface Placeholder<Context> {
  readonly type: 'digits' | 'text'
  read(context: Context): string | undefined
}

/** Returns undefined if the template has no value, so that its field is omitted. */
export type Render<Context> = (context: Context) => string | undefined

/** Returns the placeholder called `name`, or throws. `isCondition` is true if its value is only tested. */
export type ResolvePlaceholder<Context> = (name: string, isCondition: boolean) => Placeholder<Context>

/** A value is longer than the width that its placeholder gives. It is never truncated. */
export class WidthError extends Error {}

const ruleKeys = ['value', 'map', 'default', 'when']
const tokenPattern = /(\{\{|\}\}|\{[^{}]*\})/
/** `{name|fallback[start:end]:width}` */
const placeholderPattern =
  /^\{\s*(?<names>[\w.|\s]+?)\s*(?:\[(?<start>\d+):(?<end>\d+)\])?(?::(?<width>\d{1,3}))?\s*\}$/

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** YAML is parsed as text, so a null arrives as its spelling. */
export const isNullTemplate = (value: unknown): boolean =>
  typeof value === 'string' && /^(null|~)$/i.test(value)

/** Compiles text, a rule (`value`, `map`, `default`, `when`), or a list of which the first with a value is used. */
export function compileTemplate<Context>(
  { definition, origin }: TemplateDefinition,
  resolvePlaceholder: ResolvePlaceholder<Context>,
): Render<Context> {
  const createError = (problem: string): ProfileError => new ProfileError(origin, problem)

  function compileAny(value: unknown): Render<Context> {
    if (Array.isArray(value)) return selectFirst(value.map(compileAny))
    return isMapping(value) ? compileRule(value) : compileText(value)
  }

  function compileText(text: unknown): Render<Context> {
    if (isNullTemplate(text)) return () => undefined
    if (typeof text !== 'string' || text === '')
      throw createError('needs a value; write it in quotes, or null to remove the field')
    const parts = text
      .normalize()
      .replaceAll('\u00a0', ' ')
      .split(tokenPattern)
      .flatMap((token, index): Render<Context>[] => {
        if (index % 2 === 1 && token !== '{{' && token !== '}}') return [compilePlaceholder(token)]
        if (index % 2 === 0 && /[{}]/.test(token))
          throw createError('has an unmatched brace; write a literal one as {{ or }}')
        const literal = index % 2 === 1 ? token.slice(1) : token
        return literal === '' ? [] : [() => literal]
      })
    return parts.length === 1 ? (parts[0] as Render<Context>) : concatenate(parts)
  }

  function compilePlaceholder(token: string): Render<Context> {
    const { names, start, end, width } = placeholderPattern.exec(token)?.groups ?? {}
    if (names === undefined)
      throw createError(`has the malformed placeholder ${token}; write one like {stan} or {reference:20}`)
    const alternatives = names.split('|').map((name) => resolvePlaceholder(name.trim(), false))
    const read = selectFirst(alternatives.map(({ read }) => read))
    if (start === undefined && width === undefined) return read
    const hasDigits = alternatives[0]?.type === 'digits'
    return (context) => {
      const value = read(context)?.slice(Number(start ?? 0), end === undefined ? undefined : Number(end))
      if (value === undefined || width === undefined) return value
      if (value.length > Number(width))
        throw new WidthError(`takes at most ${width} characters in ${token}, not ${value.length}`)
      return hasDigits ? value.padStart(Number(width), '0') : value.padEnd(Number(width))
    }
  }

  function compileRule(rule: Record<string, unknown>): Render<Context> {
    const unknownKey = Object.keys(rule).find((key) => !ruleKeys.includes(key))
    if (unknownKey !== undefined)
      throw createError(
        `has the key "${unknownKey}"; use ${ruleKeys.join(', ')}, or put a placeholder in quotes, as in "{${unknownKey}}"`,
      )
    const { map = {}, when = {} } = rule
    if (!isMapping(map) || !isMapping(when)) throw createError('needs keys and values under map and when')
    const conditions = Object.entries(when).map(([name, expected]) => compileCondition(name, expected))
    const renderValue = compileText(rule.value)
    const renderDefault = rule.default === undefined ? undefined : compileText(rule.default)
    const mappedName = String(rule.value).slice(1, -1).trim()
    const mappedValues = new Map(
      Object.entries(map).map(([key, text]) => [normalizeValue(mappedName, key), compileText(text)]),
    )
    return (context) => {
      for (const isMet of conditions) if (!isMet(context)) return undefined
      const value = renderValue(context)
      if (value !== undefined && mappedValues.size === 0) return value
      const render = value === undefined ? undefined : mappedValues.get(value)
      return (render ?? renderDefault)?.(context)
    }
  }

  function compileCondition(name: string, expected: unknown): (context: Context) => boolean {
    const { read } = resolvePlaceholder(name, true)
    if (expected === 'present' || expected === 'absent')
      return (context) => (read(context) === undefined) === (expected === 'absent')
    const texts = [expected].flat().map((text) => normalizeValue(name, String(text)))
    const allowedValues = valuesByPlaceholder.get(name)
    const invalidText = allowedValues && texts.find((text) => !allowedValues.includes(text))
    if (invalidText !== undefined)
      throw createError(
        `tests whether ${name} is "${invalidText}", which it never is; use ${allowedValues?.join(', ')}, present or absent`,
      )
    const values = new Set<string | undefined>(texts)
    return (context) => values.has(read(context))
  }

  return compileAny(definition)
}

function selectFirst<Context>(renders: Render<Context>[]): Render<Context> {
  if (renders.length === 1) return renders[0] as Render<Context>
  return (context) => {
    for (const render of renders) {
      const value = render(context)
      if (value !== undefined) return value
    }
    return undefined
  }
}

function concatenate<Context>(parts: Render<Context>[]): Render<Context> {
  return (context) => {
    let text = ''
    for (const render of parts) {
      const value = render(context)
      if (value === undefined) return undefined
      text += value
    }
    return text
  }
}
