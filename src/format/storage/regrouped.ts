// A pack that regrouping wrote is known by how its name starts. Nothing needs that in order to read it.

/** The first digits of the names of regrouped packs. Those that may have wide frames end in 2. */
export const regroupedPrefix = (wide: boolean): string => (wide ? '5fa000000002' : '5fa000000001')

export const isRegroupedWide = (pack: string): boolean => pack.startsWith(regroupedPrefix(true))
export const isRegrouped = (pack: string): boolean => pack.startsWith(regroupedPrefix(false)) || isRegroupedWide(pack)
