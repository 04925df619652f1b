import { compileProfile } from '../../config/compile-profile.ts'
import { resolveProfile } from '../../config/resolve-profile.ts'
import { buildSampleMessages } from '../../profiles/sample-messages.ts'
import type { TemplateProfile } from '../../profiles/template-profile.ts'
import { formatMessage } from '../iso/format.ts'
import type { ConfigOptions } from '../options.ts'
import { loadIssuerSettings } from './find-issuer.ts'

interface ShowOptions extends ConfigOptions {
  issuer?: string
}

export function showCommand(nameOrPath: string | undefined, { config, issuer, json }: ShowOptions): void {
  if ((nameOrPath === undefined) === (issuer === undefined))
    throw new Error("give either a profile's name or file, such as iso87, or --issuer NAME")
  const profile =
    issuer === undefined
      ? compileProfile(resolveProfile(nameOrPath, process.cwd()))
      : (loadIssuerSettings(config, issuer).profile as TemplateProfile)
  const viewOptions = { json, maskedPaths: profile.messages.maskedPaths }
  const sections = [...buildSampleMessages(profile, Date.now())].map(([name, message]) => {
    const text = formatMessage(profile.dialect, message, viewOptions)
    return json ? `"${name}":${text}` : `${name}\n${text.replace(/^/gm, '  ')}`
  })
  console.log(json ? `{${sections.join(',')}}` : sections.join('\n\n'))
}
