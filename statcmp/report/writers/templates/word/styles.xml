{# Sizes are in points. A built-in style has the name that Word knows it by, in Word's own case. #}
{% macro style(name, size, before=0, after=0, base="Normal", bold=false, keep_next=false, own=false, first="", last="") %}
<w:style w:type="paragraph"{% if own %} w:customStyle="1"{% endif %} w:styleId="{{ name | title | replace(' ', '') }}">
<w:name w:val="{{ name }}"/><w:basedOn w:val="{{ base }}"/><w:qFormat/>
<w:pPr>{% if keep_next %}<w:keepNext/>{% endif %}{{ first | safe }}<w:spacing w:before="{{ 20 * before }}" w:after="{{ 20 * after }}"/>{{ last | safe }}</w:pPr>
<w:rPr>{% if bold %}<w:b/><w:bCs/>{% endif %}<w:sz w:val="{{ 2 * size }}"/><w:szCs w:val="{{ 2 * size }}"/></w:rPr>
</w:style>
{% endmacro %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:style w:type="paragraph" w:default="1" w:styleId="Normal">
<w:name w:val="Normal"/><w:qFormat/>
<w:pPr><w:widowControl/><w:spacing w:after="0" w:line="240" w:lineRule="auto"/></w:pPr>
<w:rPr><w:rFonts w:ascii="Times New Roman" w:hAnsi="Times New Roman" w:cs="Times New Roman"/><w:lang w:val="en-GB"/></w:rPr>
</w:style>
{{ style("Title", 18, after=4, bold=true, keep_next=true) }}
{{ style("Subtitle", 10, after=12) }}
{{ style("heading 1", 14, 18, 6, bold=true, keep_next=true, last='<w:outlineLvl w:val="0"/>') }}
{{ style("heading 2", 12, 12, 4, bold=true, keep_next=true, last='<w:outlineLvl w:val="1"/>') }}
{{ style("Body Text", 11, after=8) }}
{{ style("Lead", 13, after=8, base="BodyText", own=true) }}
{{ style("Finding", 10, after=6, base="BodyText", own=true, last='<w:ind w:left="284"/>') }}
{{ style("Bibliography", 10, after=2, base="ListNumber") }}
{{ style("Figure", 11, before=8, keep_next=true, own=true, last='<w:jc w:val="center"/>') }}
{{ style("caption", 10, 4, 12, first="<w:keepLines/>") }}
{{ style("Table Caption", 10, 8, 4, base="Caption", keep_next=true, own=true) }}
{{ style("Table Continued", 9, 8, 4, keep_next=true, own=true) }}
{{ style("Table Text", 9, 1, 1, own=true) }}
{{ style("Table Number", 9, 1, 1, base="TableText", own=true, last='<w:jc w:val="right"/>') }}
{{ style("Table Heading", 9, 2, 2, base="TableText", bold=true, own=true) }}
{{ style("Note", 9, 3, 8, own=true) }}
<w:style w:type="table" w:customStyle="1" w:styleId="JournalTable">
<w:name w:val="Journal Table"/><w:basedOn w:val="TableNormal"/>
<w:tblPr>
<w:tblBorders><w:top w:val="single" w:sz="8" w:space="0" w:color="auto"/><w:bottom w:val="single" w:sz="8" w:space="0" w:color="auto"/></w:tblBorders>
<w:tblCellMar><w:left w:w="70" w:type="dxa"/><w:right w:w="70" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
</w:style>
</w:styles>
